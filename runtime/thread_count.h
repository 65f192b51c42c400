// Decides how many threads a kernel may run on.
#pragma once

#include <optional>
#include <string>

namespace suture {

inline constexpr int kMaxThreads = 1024;

// Returns the number of threads, including the caller. It is the first of these that exists: suture's own count, from
// SetNumThreads or SUTURE_NUM_THREADS; what the program has asked of other thread pools; OMP_NUM_THREADS; and
// AvailableCores.
int NumThreads();
void SetNumThreads(int count);  // The count is clamped to [1, kMaxThreads].
// Caps NumThreads on the calling thread only, for when several threads run kernels and share the cores.
void LimitThreadsOfCaller(int count);
int AvailableCores();

// Under OMP_PROC_BIND the main thread is bound to one place, and a new thread inherits that. This lets the caller run
// on all the cores of the process again.
void UnbindCaller();
// Each worker of the pool calls this when it starts.
void BecomeWorker();

// Returns a warning if SUTURE_NUM_THREADS is malformed, and is therefore ignored.
std::optional<std::string> NumThreadsWarning();

// Returns the tightest CPU quota of this process's cgroups, rounded up to whole cores. `root` is a prefix for the paths
// "/proc" and "/sys".
std::optional<int> CgroupCpuQuota(const std::string& root = "");

}  // namespace suture
