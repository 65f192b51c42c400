#include "runtime/thread_count.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "runtime/other_pools.h"

namespace suture {
namespace {

using CoreMask = std::array<cpu_set_t, 8>;  // One `cpu_set_t` holds only 1024 CPUs.

// These are not function-local statics, since a fork during their initialisation would deadlock the child.
constinit std::atomic<int> own_count{0};      // It is zero unless the program has set a count.
constinit std::atomic<int> default_count{0};  // It is zero until first needed, and set after `most_for_other_pools`.
constinit std::atomic<int> most_for_other_pools{0};
constinit thread_local int own_limit = kMaxThreads;
constinit thread_local bool is_worker = false;

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<int> ParseThreadCount(const std::string& text) {
  int count = 0;
  if (!absl::SimpleAtoi(text, &count) || count < 1 || count > kMaxThreads) return std::nullopt;
  return count;
}

// Returns the caller's affinity mask. If that is a place to which OpenMP has bound the caller, returns the union of all
// places, since the process may use them all.
std::optional<CoreMask> AllowedCores() {
  CoreMask own{};
  if (sched_getaffinity(0, sizeof(own), own.data()) != 0) return std::nullopt;
  CoreMask all{};
  bool is_bound = false;
  for (const std::vector<int>& cores : OpenMpPlaces()) {
    CoreMask place{};
    for (int core : cores) CPU_SET_S(core, sizeof(place), place.data());
    is_bound |= CPU_EQUAL_S(sizeof(own), own.data(), place.data());
    CPU_OR_S(sizeof(all), all.data(), all.data(), place.data());
  }
  return is_bound ? all : own;
}

int DefaultNumThreads() {
  if (const int count = default_count.load(); count != 0) return count;
  if (const auto count = ParseThreadCount(Environment("SUTURE_NUM_THREADS"))) {
    int unset = 0;
    own_count.compare_exchange_strong(unset, *count);
  }
  const int cores = AvailableCores();
  const int count = ThreadCountIn("OMP_NUM_THREADS").value_or(cores);
  most_for_other_pools = std::max(count, cores);
  return default_count = count;
}

int UnlimitedNumThreads() {
  // The first call of DefaultNumThreads also reads suture's own count from the environment.
  const int usual = own_count.load(std::memory_order_relaxed) == 0 ? DefaultNumThreads() : 0;
  if (const int own = own_count.load(std::memory_order_relaxed); own != 0) return own;
  // Workers do not ask, since OpenMP would take them for threads of the program and might bind them to a core.
  const std::optional<int> asked = is_worker ? std::nullopt : ThreadsAskedOfOtherPools();
  return asked ? std::min(*asked, most_for_other_pools.load()) : usual;
}

// A cgroup without a limit has the quota "max" in v2, and -1 in v1.
std::optional<int> QuotaOfCgroup(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, kMaxThreads));
}

}  // namespace

int NumThreads() { return std::min(UnlimitedNumThreads(), own_limit); }

void LimitThreadsOfCaller(int count) { own_limit = std::max(count, 1); }

int AvailableCores() {
  const std::optional<CoreMask> mask = AllowedCores();
  const int cores = mask ? CPU_COUNT_S(sizeof(*mask), mask->data()) : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return std::clamp(cores, 1, CgroupCpuQuota().value_or(kMaxThreads));
}

void UnbindCaller() {
  if (const std::optional<CoreMask> mask = AllowedCores()) sched_setaffinity(0, sizeof(*mask), mask->data());
}

void BecomeWorker() {
  is_worker = true;
  UnbindCaller();
}

void SetNumThreads(int count) { own_count = std::clamp(count, 1, kMaxThreads); }

std::optional<std::string> NumThreadsWarning() {
  const std::string text = Environment("SUTURE_NUM_THREADS");
  if (text.empty() || ParseThreadCount(text)) return std::nullopt;
  return absl::StrCat("SUTURE_NUM_THREADS='", text, "' is ignored: it must be an integer from 1 to ", kMaxThreads);
}

std::optional<int> CgroupCpuQuota(const std::string& root) {
  std::optional<int> tightest;
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // A line is "id:controllers:path", where cgroup v2 lists no controllers.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',', absl::SkipEmpty());
    if (!controllers.empty() && std::count(controllers.begin(), controllers.end(), "cpu") == 0) continue;

    // The limits of ancestors apply too, and a container may see its own cgroup at the root, not under this path.
    std::string folder = absl::StrCat(root, "/sys/fs/cgroup", controllers.empty() ? "" : "/cpu");
    for (const auto name : absl::StrSplit(fields[2], '/')) {
      absl::StrAppend(&folder, name, "/");
      if (const auto quota = QuotaOfCgroup(folder)) tightest = std::min(*quota, tightest.value_or(kMaxThreads));
    }
  }
  return tightest;
}

}  // namespace suture
