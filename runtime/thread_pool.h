// The threads that kernels run on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"

namespace suture {

inline constexpr int kMaxThreads = 1024;

// Counts the calling thread. At first SUTURE_NUM_THREADS, else OMP_NUM_THREADS, else the cores this process may use.
int NumThreads();
void SetNumThreads(int count);  // From 1 to kMaxThreads.
// Caps NumThreads on the calling thread, for one of several that share the cores.
void LimitThreadsOfCaller(int count);
int AvailableCores();

// If SUTURE_NUM_THREADS is malformed, and so ignored, a message that says so.
std::optional<std::string> NumThreadsWarning();

// The tightest CPU quota of this process's cgroups, rounded up to whole cores. `root` is put before "/proc" and "/sys".
std::optional<int> CgroupCpuQuota(const std::string& root = "");

// Whether work of about this many cycles should go to ParallelFor. Little is worth sharing with workers that are awake,
// and a run of medium pieces is worth waking them for.
bool IsWorthSharing(double cycles);

// Calls `body(begin, end)` on disjoint ranges that cover [0, count), each at least `grain` long except perhaps the
// last, and returns when all are done. The caller works too, and works alone if the pool is busy with another call.
// `body` must not throw. Safe to call from any thread, and in a child after `fork`.
void ParallelFor(int64_t count, int64_t grain, absl::FunctionRef<void(int64_t, int64_t)> body);

}  // namespace suture
