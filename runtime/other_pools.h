// What the program has asked of the other thread pools in the process: those of PyTorch, OpenMP and BLAS.
//
// `torch.set_num_threads` and threadpoolctl tell nobody when they change a count, so each library is asked afresh.
#pragma once

#include <optional>
#include <vector>

namespace suture {

// The lowest count of threads that a loaded library has in place of its own default. OpenMP keeps a count for each
// thread, so the answer holds for the caller.
std::optional<int> ThreadsAskedOfOtherPools();

// The sets of cores that OpenMP binds its threads to. There are none unless it binds them.
std::vector<std::vector<int>> OpenMpPlaces();

// The count that an environment variable gives. OpenMP's may go on with one for each level of nesting.
std::optional<int> ThreadCountIn(const char* variable);

}  // namespace suture
