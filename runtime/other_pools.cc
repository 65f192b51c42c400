#include "runtime/other_pools.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/types/span.h"
#include "runtime/thread_count.h"

namespace suture {
namespace {

struct Interface {
  std::string_view file;  // This is part of the library's file name.
  const char* threads;    // This names the function that returns the current count.
  const char* cores;      // This names the function, if any, that returns how many cores the library has found.
  const char* variable;   // This environment variable overrides OMP_NUM_THREADS.
  int most_threads = 0;   // If this is set, the library's default is at most this, and at most the number of cores.
};

constexpr int kMostOpenBlasThreads = 64;  // NumPy's and SciPy's wheels are built with this limit.

// PyTorch comes first, since asking it is what passes its count on to OpenMP in a new thread.
constexpr Interface kInterfaces[] = {
    {"libtorch_cpu", "_ZN2at15get_num_threadsEv", "omp_get_num_procs", "OMP_NUM_THREADS"},
    {"libgomp", "omp_get_max_threads", "omp_get_num_procs", "OMP_NUM_THREADS"},
    {"libomp", "omp_get_max_threads", "omp_get_num_procs", "OMP_NUM_THREADS"},
    {"libiomp", "omp_get_max_threads", "omp_get_num_procs", "OMP_NUM_THREADS"},
    {"libmkl_rt", "MKL_Get_Max_Threads", nullptr, "MKL_NUM_THREADS"},
    {"openblas", "openblas_get_num_threads", "openblas_get_num_procs", "OPENBLAS_NUM_THREADS", kMostOpenBlasThreads},
    {"openblas", "openblas_get_num_threads64_", "openblas_get_num_procs64_", "OPENBLAS_NUM_THREADS",
     kMostOpenBlasThreads},
    {"openblas", "scipy_openblas_get_num_threads", "scipy_openblas_get_num_procs", "OPENBLAS_NUM_THREADS",
     kMostOpenBlasThreads},
    {"openblas", "scipy_openblas_get_num_threads64_", "scipy_openblas_get_num_procs64_", "OPENBLAS_NUM_THREADS",
     kMostOpenBlasThreads},
};

template <typename Signature>
Signature* FunctionIn(void* library, const char* name) {
  return name != nullptr ? reinterpret_cast<Signature*>(dlsym(library, name)) : nullptr;
}

struct OtherPool {
  void* library;  // It is never closed, so its functions stay callable.
  int (*threads)();
  int default_threads;
};

int DefaultThreads(void* library, const Interface& interface) {
  const auto cores = FunctionIn<int()>(library, interface.cores);
  const int found = cores != nullptr ? cores() : kMaxThreads;
  const int count = ThreadCountIn(interface.variable).value_or(ThreadCountIn("OMP_NUM_THREADS").value_or(found));
  return interface.most_threads > 0 ? std::min({count, found, interface.most_threads}) : count;
}

uint64_t CountOfLoads() {
  uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* count) {
        *static_cast<uint64_t*>(count) = info->dlpi_adds;
        return 1;
      },
      &loads);
  return loads;
}

std::vector<std::string> LoadedFiles() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(info->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

// Lists the pools of the loaded libraries. The list only grows, so readers need no lock. They never wait for a search,
// and use what was known before it.
class OtherPools {
 public:
  absl::Span<const OtherPool> Current() {
    if (const std::unique_lock lock(searching, std::try_to_lock); lock) {
      if (const uint64_t loads = CountOfLoads(); loads != loads_) {
        loads_ = loads;
        Search();
      }
    }
    return {pools_.data(), count_.load(std::memory_order_acquire)};
  }

  // A fork also waits for this mutex, or the child could inherit the dynamic loader's lock from a search.
  std::mutex searching;

 private:
  void Search() {
    const std::vector<std::string> paths = LoadedFiles();
    for (const Interface& interface : kInterfaces) {
      for (const std::string& path : paths) {
        if (path.find(interface.file, path.rfind('/') + 1) != std::string::npos) Add(path, interface);
      }
    }
  }

  void Add(const std::string& path, const Interface& interface) {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) return;
    const auto threads = FunctionIn<int()>(library, interface.threads);
    const size_t count = count_;
    const bool is_known = std::ranges::count(absl::MakeSpan(pools_).first(count), threads, &OtherPool::threads) != 0;
    if (threads == nullptr || is_known || count == pools_.size()) return;
    pools_[count] = {library, threads, DefaultThreads(library, interface)};
    count_.store(count + 1, std::memory_order_release);
  }

  uint64_t loads_ = 0;
  std::array<OtherPool, 32> pools_{};
  std::atomic<size_t> count_ = 0;
};

constinit OtherPools other_pools;
[[maybe_unused]] const int kForkHandlers =
    pthread_atfork([] { other_pools.searching.lock(); }, [] { other_pools.searching.unlock(); },
                   [] { other_pools.searching.unlock(); });

}  // namespace

std::optional<int> ThreadsAskedOfOtherPools() {
  std::optional<int> lowest;
  for (const OtherPool& pool : other_pools.Current()) {
    if (const int threads = pool.threads(); threads > 0 && threads != pool.default_threads)
      lowest = std::min(threads, lowest.value_or(threads));
  }
  return lowest;
}

std::vector<std::vector<int>> OpenMpPlaces() {
  std::vector<std::vector<int>> places;
  for (const OtherPool& pool : other_pools.Current()) {
    const auto count = FunctionIn<int()>(pool.library, "omp_get_num_places");
    const auto size = FunctionIn<int(int)>(pool.library, "omp_get_place_num_procs");
    const auto read = FunctionIn<void(int, int*)>(pool.library, "omp_get_place_proc_ids");
    if (count == nullptr || size == nullptr || read == nullptr) continue;
    for (int place = 0; place < count(); ++place) read(place, places.emplace_back(size(place)).data());
  }
  return places;
}

std::optional<int> ThreadCountIn(const char* variable) {
  const char* value = std::getenv(variable);
  const std::string_view levels = value != nullptr ? value : "";
  int count = 0;
  if (!absl::SimpleAtoi(std::string(levels.substr(0, levels.find(','))), &count)) return std::nullopt;
  return count >= 1 && count <= kMaxThreads ? std::optional(count) : std::nullopt;
}

}  // namespace suture
