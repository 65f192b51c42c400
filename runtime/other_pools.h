// Finds out what the program has asked of the other thread pools in the process: those of PyTorch, OpenMP and BLAS.
//
// `torch.set_num_threads` and threadpoolctl tell nobody when they change a count, so each library is asked afresh.
#pragma once

#include <optional>
#include <vector>

namespace suture {

// Returns the lowest thread count among the loaded libraries whose count differs from their default, if there are any.
// OpenMP keeps a count for each thread, so the answer holds only for the calling thread.
std::optional<int> ThreadsAskedOfOtherPools();

// Returns the sets of cores that OpenMP binds its threads to. There are none unless it binds them.
std::vector<std::vector<int>> OpenMpPlaces();

// Parses a thread count from an environment variable. OpenMP's may list one for each nesting level; the first is used.
std::optional<int> ThreadCountIn(const char* variable);

}  // namespace suture
