#include "runtime/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <csignal>

#include "runtime/float_status.h"
#include "runtime/interruption.h"
#include "runtime/machine.h"

namespace suture {
namespace {

using Body = absl::FunctionRef<void(int64_t, int64_t)>;

// This bridges the gap between back-to-back kernels. Spinning for longer starves the threads of other libraries.
constexpr std::chrono::microseconds kSpinTime{50};

// Below these, waking a thread, or handing work to one that is awake, costs more than it saves.
constexpr double kCyclesToWake = 120'000;
constexpr double kCyclesToHandOver = 16'000;
constexpr double kCyclesOfARun = 4 * kCyclesToWake;

// Work that can be interrupted is done in slices of about this length.
constexpr std::chrono::milliseconds kSliceTime{4};

// Each worker that joins wakes this many more, so the caller's cost does not grow with the pool.
constexpr int kWakeFanOut = 2;

void RelaxCpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// Returns false if kSpinTime ran out first.
template <typename Condition>
bool SpinUntil(Condition condition) {
  if (condition()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 16; ++i) {
      RelaxCpu();
      if (condition()) return true;
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// The pool uses futexes directly. Signalling a condition variable may wait for a thread that has yet to wake, and a
// futex leaves no lock behind in a forked child.
void SleepWhileEqual(std::atomic<int>& word, int value) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr, nullptr, 0);
}

void Wake(std::atomic<int>& word, int threads) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, threads, nullptr, nullptr, 0);
}

// A WorkRange is one thread's part of a job, counted in grains. A thread starts on the same range in each job, since
// that data may still be in its cache, and then steals from the others.
struct alignas(kCacheLineBytes) WorkRange {
  std::atomic<int64_t> next{0};
  int64_t end = 0;
};

struct Job {
  Body body;
  int64_t count;
  int64_t grain;
  int64_t grains;
  int threads;
  // Workers adopt the caller's rounding and flushing modes, so that no result depends on which thread computed it.
  femode_t float_mode;
};

// A job offers one *seat* for each worker that it can use, and a worker may touch the job only between taking a seat
// and leaving. The caller withdraws the free seats when the work runs out, so it waits only for workers that are
// running.
//
// The pool has no destructor and its threads are detached, so exit neither waits for them nor frees their state.
class Pool {
 public:
  // Returns false, having done nothing, if the pool is busy.
  bool TryRun(Job job) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    StartWorkers(job.threads - 1);
    job.threads = std::min(job.threads, started_ + 1);
    fegetmode(&job.float_mode);
    Divide(job);
    job_ = &job;
    seats_ = job.threads - 1;
    WakeWorkers();
    Work(job, 0);
    seats_ = 0;
    AwaitWorkers();
    if (float_status_ != 0) WriteFloatStatus(ReadFloatStatus() | float_status_.exchange(0));
    job_ = nullptr;
    busy_.store(false, std::memory_order_release);
    return true;
  }

  bool has_awake_workers() const { return spinning_.load(std::memory_order_relaxed) > 0; }

  // Resets the pool in a forked child, which has none of the threads.
  void ForgetThreads() {
    started_ = requested_ = 0;
    last_id_ = seats_ = inside_ = spinning_ = sleeping_ = 0;
    caller_sleeps_ = busy_ = false;
  }

 private:
  // A failed start is not tried again until a job asks for more threads than any before it.
  void StartWorkers(int count) {
    if (count <= requested_) return;
    requested_ = count;

    // Workers inherit this signal mask. Faults stay deliverable, so that crash handlers still run.
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    for (int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    for (; started_ < count; ++started_) {
      pthread_t thread;
      const auto serve = [](void* pool) -> void* { static_cast<Pool*>(pool)->Serve(); };
      if (pthread_create(&thread, nullptr, serve, this) != 0) break;
      pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  void Divide(const Job& job) {
    const int64_t each = job.grains / job.threads;
    const int64_t extra = job.grains % job.threads;
    int64_t position = 0;
    for (int i = 0; i < job.threads; ++i) {
      shares_[i].next.store(position, std::memory_order_relaxed);
      position += each + (i < extra ? 1 : 0);
      shares_[i].end = position;
    }
  }

  void Work(const Job& job, int id) {
    // Chunks shrink as a share drains, so there are few calls at first and little to wait for at the end.
    const int64_t smallest = std::max<int64_t>(job.grains / job.threads / 32, 1);
    for (int i = 0; i < job.threads; ++i) {
      WorkRange& share = shares_[(id + i) % job.threads];
      int64_t begin = share.next.load(std::memory_order_relaxed);
      while (begin < share.end) {
        const int64_t left = share.end - begin;
        const int64_t end = begin + std::min(left, std::max(left / 3, smallest));
        if (!share.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) continue;
        job.body(begin * job.grain, end == job.grains ? job.count : end * job.grain);
        begin = share.next.load(std::memory_order_relaxed);
      }
    }
  }

  void WakeWorkers() {
    const int missing = seats_ - spinning_;
    if (missing > 0 && sleeping_ > 0) Wake(seats_, std::min(missing, kWakeFanOut));
  }

  void AwaitWorkers() {
    if (SpinUntil([&] { return inside_ == 0; })) return;
    caller_sleeps_ = true;
    while (const int inside = inside_) SleepWhileEqual(inside_, inside);
    caller_sleeps_ = false;
  }

  void AwaitSeat() {
    ++spinning_;
    const bool offered = SpinUntil([&] { return seats_ > 0; });
    --spinning_;
    if (offered) return;
    ++sleeping_;
    SleepWhileEqual(seats_, 0);
    --sleeping_;
  }

  bool TakeSeat() {
    int seats = seats_;
    while (seats > 0) {
      if (seats_.compare_exchange_weak(seats, seats - 1)) return true;
    }
    return false;
  }

  [[noreturn]] void Serve() {
    pthread_setname_np(pthread_self(), "suture-worker");
    BecomeWorker();
    const int id = ++last_id_;
    while (true) {
      AwaitSeat();
      if (seats_ == 0) continue;
      // This precedes TakeSeat, so that a caller who has withdrawn the seats sees every worker that took one.
      ++inside_;
      if (TakeSeat()) {
        WakeWorkers();
        fesetmode(&job_->float_mode);
        WriteFloatStatus(0);
        Work(*job_, id);
        if (const FloatStatus status = ReadFloatStatus()) float_status_ |= status;
        seats_ = 0;
      }
      if (--inside_ == 0 && caller_sleeps_) Wake(inside_, 1);
    }
  }

  alignas(kCacheLineBytes) std::atomic<bool> busy_{false};
  int started_ = 0;  // `busy_` guards this and `requested_`.
  int requested_ = 0;
  std::atomic<int> last_id_{0};

  // These share a cache line, since handing over a job touches them all.
  alignas(kCacheLineBytes) std::atomic<int> seats_{0};
  std::atomic<int> inside_{0};
  std::atomic<int> spinning_{0};
  std::atomic<int> sleeping_{0};
  std::atomic<bool> caller_sleeps_{false};
  std::atomic<FloatStatus> float_status_{0};  // The workers hand their errors to the caller in this.
  const Job* job_ = nullptr;

  std::array<WorkRange, kMaxThreads> shares_{};
};

// These are not function-local statics, since a fork during their initialisation would deadlock the child.
constinit Pool pool;
constinit thread_local double cycles_alone = 0;  // This counts medium-sized jobs since the thread last shared work.
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { pool.ForgetThreads(); });

void RunOnPool(int64_t count, int64_t grain, Body body) {
  if (count > grain) {
    const int64_t grains = (count - 1) / grain + 1;
    const int threads = static_cast<int>(std::min<int64_t>(NumThreads(), grains));
    if (threads > 1 && pool.TryRun({body, count, grain, grains, threads, {}})) return;
  }
  body(0, count);
}

// The cost of a range is unknown, so slices start at one grain and double until they take long enough.
void RunInSlices(int64_t count, int64_t grain, Body body, Interruption& interruption) {
  std::atomic<int64_t> length = grain;
  RunOnPool(count, grain, [&](int64_t begin, int64_t end) {
    const Interruption::Share share(interruption);
    while (begin < end && !interruption.ShouldStop()) {
      const int64_t slice = std::min(length.load(std::memory_order_relaxed), end - begin);
      const auto start = std::chrono::steady_clock::now();
      body(begin, begin + slice);
      if (slice == length && std::chrono::steady_clock::now() - start < kSliceTime) length = 2 * slice;
      begin += slice;
    }
  });
}

}  // namespace

bool IsWorthSharing(double cycles) {
  if (cycles < kCyclesToHandOver) return false;
  if (cycles < kCyclesToWake && !pool.has_awake_workers() && (cycles_alone += cycles) < kCyclesOfARun) return false;
  cycles_alone = 0;
  return true;
}

void ParallelFor(int64_t count, int64_t grain, Body body) {
  if (count <= 0) return;
  grain = std::max<int64_t>(grain, 1);
  if (Interruption* interruption = Interruption::OfThisThread()) return RunInSlices(count, grain, body, *interruption);
  RunOnPool(count, grain, body);
}

}  // namespace suture
