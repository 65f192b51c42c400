// How many threads a kernel may run on.
#pragma once

#include <optional>
#include <string>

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

}  // namespace suture
