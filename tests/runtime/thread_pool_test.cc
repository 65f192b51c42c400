#include "runtime/thread_pool.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

// ThreadSanitizer stops a forked child that starts threads.
#if defined(__SANITIZE_THREAD__)
#define SUTURE_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define SUTURE_THREAD_SANITIZER
#endif
#endif

namespace suture {
namespace {

using testing::ExitedWithCode;
using testing::HasSubstr;
using testing::Optional;

bool CoversInGrains(int64_t count, int64_t grain) {
  std::mutex mutex;
  std::vector<std::pair<int64_t, int64_t>> ranges;
  ParallelFor(count, grain, [&](int64_t begin, int64_t end) {
    const std::lock_guard lock(mutex);
    ranges.emplace_back(begin, end);
  });
  std::sort(ranges.begin(), ranges.end());
  int64_t position = 0;
  for (const auto& [begin, end] : ranges) {
    if (begin != position || end <= begin || (end - begin < grain && end != count)) return false;
    position = end;
  }
  return position == count;
}

// Returns only if `threads` threads are inside the pool at once.
void OnEachThread(int threads, absl::FunctionRef<void()> action) {
  std::atomic<int> arrived = 0;
  ParallelFor(threads, 1, [&](int64_t /*begin*/, int64_t /*end*/) {
    ++arrived;
    while (arrived < threads) std::this_thread::yield();
    action();
  });
}

class ThreadPoolTest : public testing::Test {
 protected:
  void SetUp() override { SetNumThreads(4); }
  void TearDown() override { SetNumThreads(threads_); }

 private:
  int threads_ = NumThreads();
};

TEST_F(ThreadPoolTest, CoversTheRangeInGrains) {
  constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
  for (int threads : {1, 7, 2}) {
    SetNumThreads(threads);
    for (int64_t count : std::vector<int64_t>{0, 1, 2, 7, 64, 1001, 1'000'003, kMax}) {
      for (int64_t grain : std::vector<int64_t>{0, 1, 3, 64, 1000, kMax - 1, kMax}) {
        EXPECT_TRUE(CoversInGrains(count, grain)) << count << " by " << grain << " on " << threads;
      }
    }
  }
}

TEST_F(ThreadPoolTest, EachCallSeesTheWritesOfTheOneBefore) {
  std::vector<int> values(512);
  for (int round = 0; round < 3000; ++round) {
    ParallelFor(512, 1 + round % 100, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) ++values[round % 2 == 0 ? i : 511 - i];
    });
  }
  EXPECT_THAT(values, testing::Each(3000));
}

TEST_F(ThreadPoolTest, WakesEverySleepingWorkerAndWaitsForSlowOnes) {
  SetNumThreads(9);
  const auto caller = std::this_thread::get_id();
  for (int round = 0; round < 20; ++round) {
    std::atomic<int> done = 0;
    OnEachThread(9, [&] {
      if (std::this_thread::get_id() != caller) std::this_thread::sleep_for(std::chrono::microseconds(300));
      ++done;
    });
    EXPECT_EQ(done, 9);
    std::this_thread::sleep_for(std::chrono::microseconds(20 * round));
  }
}

TEST_F(ThreadPoolTest, NestedCallsStayOnTheirThread) {
  OnEachThread(4, [] {
    const auto outer = std::this_thread::get_id();
    int64_t total = 0;
    ParallelFor(1000, 1, [&](int64_t begin, int64_t end) {
      EXPECT_EQ(std::this_thread::get_id(), outer);
      total += end - begin;
    });
    EXPECT_EQ(total, 1000);
  });
}

TEST_F(ThreadPoolTest, ServesConcurrentCallers) {
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([] {
      for (int i = 0; i < 300; ++i) EXPECT_TRUE(CoversInGrains(100 + i, 3));
    });
  }
}

TEST_F(ThreadPoolTest, OnlyWorkersBlockSignals) {
  const auto caller = std::this_thread::get_id();
  OnEachThread(4, [&] {
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, nullptr, &mask);
    EXPECT_EQ(sigismember(&mask, SIGINT) == 1, std::this_thread::get_id() != caller);
    EXPECT_EQ(sigismember(&mask, SIGSEGV), 0);
  });
}

TEST_F(ThreadPoolTest, WorkersRoundAsTheCallerDoes) {
  for (int mode : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    OnEachThread(4, [&] { EXPECT_EQ(std::fegetround(), mode); });
  }
}

#if !defined(SUTURE_THREAD_SANITIZER)
TEST_F(ThreadPoolTest, ChildGetsItsOwnWorkersEvenIfForkedDuringACall) {
  std::atomic<int> inside = 0;
  std::atomic<bool> forked = false;
  const std::jthread caller([&] {
    OnEachThread(4, [&] {
      ++inside;
      while (!forked) std::this_thread::yield();
    });
  });
  while (inside < 4) std::this_thread::yield();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    OnEachThread(4, [] {});
    std::_Exit(CoversInGrains(1000, 1) ? 0 : 1);
  }
  forked = true;
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
#endif

// Each statement runs in a fresh process, whose pool has not started.
class ThreadPoolDeathTest : public testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  [[noreturn]] static void ExitWithCountOnOneCore(const char* suture, const char* omp) {
    cpu_set_t mask{};
    CPU_SET(sched_getcpu(), &mask);
    sched_setaffinity(0, sizeof(mask), &mask);
    setenv("SUTURE_NUM_THREADS", suture, 1);
    setenv("OMP_NUM_THREADS", omp, 1);
    std::_Exit(NumThreads());
  }

  [[noreturn]] static void ExitDuringCalls() {
    SetNumThreads(4);
    OnEachThread(4, [] {});
    std::thread([] {
      while (true) ParallelFor(100, 1, [](int64_t /*begin*/, int64_t /*end*/) {});
    }).detach();
    std::exit(0);
  }

  [[noreturn]] static void RunWhereThreadsCannotStart() {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size_t{1} << 60);
    pthread_setattr_default_np(&attributes);
    SetNumThreads(4);
    std::_Exit(CoversInGrains(1000, 1) && CoversInGrains(50, 7) ? 0 : 1);
  }
};

TEST_F(ThreadPoolDeathTest, DefaultCountComesFromTheEnvironmentOrTheAffinityMask) {
  EXPECT_EXIT(ExitWithCountOnOneCore("5", "3"), ExitedWithCode(5), "");
  EXPECT_EXIT(ExitWithCountOnOneCore("", "4,2"), ExitedWithCode(4), "");
  EXPECT_EXIT(ExitWithCountOnOneCore("many", "3"), ExitedWithCode(3), "");
  EXPECT_EXIT(ExitWithCountOnOneCore("0", "-2"), ExitedWithCode(1), "");
}

TEST_F(ThreadPoolDeathTest, ExitsWhileWorkersRun) { EXPECT_EXIT(ExitDuringCalls(), ExitedWithCode(0), ""); }

TEST_F(ThreadPoolDeathTest, WorksAloneIfThreadsCannotStart) {
  EXPECT_EXIT(RunWhereThreadsCannotStart(), ExitedWithCode(0), "");
}

TEST(NumThreadsWarningTest, QuotesAMalformedValue) {
  for (const char* value : {"many", "0", "-1", "2.5", "4,2", "1025"}) {
    setenv("SUTURE_NUM_THREADS", value, 1);
    EXPECT_THAT(NumThreadsWarning(), Optional(HasSubstr(std::string("'") + value + "'")));
  }
  for (const char* value : {"", "1", " 8 ", "1024"}) {
    setenv("SUTURE_NUM_THREADS", value, 1);
    EXPECT_EQ(NumThreadsWarning(), std::nullopt);
  }
  unsetenv("SUTURE_NUM_THREADS");
  EXPECT_EQ(NumThreadsWarning(), std::nullopt);
}

class CgroupTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(const char* path, const char* text) const {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text;
  }
  std::optional<int> Quota() const { return CgroupCpuQuota(root_); }

 private:
  std::filesystem::path root_ = testing::TempDir() + "suture_cgroup_" + std::to_string(getpid());
};

TEST_F(CgroupTest, TakesTheTightestAncestorInVersion2) {
  EXPECT_EQ(Quota(), std::nullopt);
  Write("proc/self/cgroup", "0::/pod/job\n");
  Write("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  EXPECT_EQ(Quota(), std::nullopt);
  Write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(Quota(), 3);
  Write("sys/fs/cgroup/pod/job/cpu.max", "800000 100000\n");
  EXPECT_EQ(Quota(), 3);
  Write("sys/fs/cgroup/cpu.max", "5000 100000\n");
  EXPECT_EQ(Quota(), 1);
}

TEST_F(CgroupTest, FindsAContainersQuotaAtTheTopInVersion1) {
  Write("proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/docker/abc\n");
  Write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(Quota(), std::nullopt);
  Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
  EXPECT_EQ(Quota(), 2);
}

}  // namespace
}  // namespace suture
