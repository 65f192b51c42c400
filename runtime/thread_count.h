// How many threads a kernel may run on.
#pragma once

#include <optional>
#include <string>

namespace suture {

inline constexpr int kMaxThreads = 1024;

// Counts the calling thread. It is the first that exists of: suture's own count, from SetNumThreads or
// SUTURE_NUM_THREADS; what the program has asked of other thread pools; OMP_NUM_THREADS; and AvailableCores.
int NumThreads();
void SetNumThreads(int count);  // From 1 to kMaxThreads.
// Caps NumThreads on the calling thread, for one of several that share the cores.
void LimitThreadsOfCaller(int count);
int AvailableCores();

// Under OMP_PROC_BIND the main thread is bound to one place, and a new thread inherits that. This lets the caller run
// on all the cores of the process again.
void UnbindCaller();
// A thread of the pool calls this first.
void BecomeWorker();

// If SUTURE_NUM_THREADS is malformed, and so ignored, a message that says so.
std::optional<std::string> NumThreadsWarning();

// The tightest CPU quota of this process's cgroups, rounded up to whole cores. `root` is put before "/proc" and "/sys".
std::optional<int> CgroupCpuQuota(const std::string& root = "");

}  // namespace suture
