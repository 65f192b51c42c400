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

namespace suture {
namespace {

// Not function-local statics: a fork during their initialisation would leave the child waiting for it.
constinit std::atomic<int> num_threads{0};  // Zero until first needed.
constinit thread_local int own_limit = kMaxThreads;

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<int> ParseThreadCount(const std::string& text) {
  int count = 0;
  if (!absl::SimpleAtoi(text, &count) || count < 1 || count > kMaxThreads) return std::nullopt;
  return count;
}

int CoresInAffinityMask() {
  std::array<cpu_set_t, 8> mask{};  // One `cpu_set_t` holds only 1024 CPUs.
  if (sched_getaffinity(0, sizeof(mask), mask.data()) != 0) return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return CPU_COUNT_S(sizeof(mask), mask.data());
}

int DefaultNumThreads() {
  if (const auto count = ParseThreadCount(Environment("SUTURE_NUM_THREADS"))) return *count;
  const std::string levels = Environment("OMP_NUM_THREADS");  // One count per level of nesting.
  if (const auto count = ParseThreadCount(levels.substr(0, levels.find(',')))) return *count;
  return AvailableCores();
}

// No limit reads "max" in cgroup v2, and -1 in v1.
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

int NumThreads() {
  int count = num_threads.load(std::memory_order_relaxed);
  if (count == 0) {
    const int initial = DefaultNumThreads();
    if (num_threads.compare_exchange_strong(count, initial)) count = initial;
  }
  return std::min(count, own_limit);
}

void LimitThreadsOfCaller(int count) { own_limit = std::max(count, 1); }

int AvailableCores() { return std::clamp(CoresInAffinityMask(), 1, CgroupCpuQuota().value_or(kMaxThreads)); }

void SetNumThreads(int count) { num_threads = std::clamp(count, 1, kMaxThreads); }

std::optional<std::string> NumThreadsWarning() {
  const std::string text = Environment("SUTURE_NUM_THREADS");
  if (text.empty() || ParseThreadCount(text)) return std::nullopt;
  return absl::StrCat("SUTURE_NUM_THREADS='", text, "' is ignored: it must be an integer from 1 to ", kMaxThreads);
}

std::optional<int> CgroupCpuQuota(const std::string& root) {
  std::optional<int> tightest;
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // "id:controllers:path", where cgroup v2 lists no controllers.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',', absl::SkipEmpty());
    if (!controllers.empty() && std::count(controllers.begin(), controllers.end(), "cpu") == 0) continue;

    // Ancestors limit too, and a container may see its own cgroup at the top, under none of the path.
    std::string folder = absl::StrCat(root, "/sys/fs/cgroup", controllers.empty() ? "" : "/cpu");
    for (const auto name : absl::StrSplit(fields[2], '/')) {
      absl::StrAppend(&folder, name, "/");
      if (const auto quota = QuotaOfCgroup(folder)) tightest = std::min(*quota, tightest.value_or(kMaxThreads));
    }
  }
  return tightest;
}

}  // namespace suture
