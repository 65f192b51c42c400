// Splits a long reduction into chunks that threads can share, followed by a reduction of their partial results.
//
//   for i < 1048576: s += x[i]    =>    for p < 64: for i < 16384: t[p] += x[16384*p + i]
//                                       for p < 64: s += t[p]
//
// This applies to a reduction that has too few rows for the threads, or that runs down the columns of a large array.
// The chunks do not depend on the number of threads, so neither does the result.
#pragma once

#include <optional>
#include <vector>

#include "passes/fusion/task.h"

namespace suture {

// Makes `task` store partial results in a new buffer, and returns the task that reduces them. Returns nullopt and
// changes nothing if the reduction is not split.
std::optional<Task> SplitReduction(Task& task, std::vector<Buffer>& buffers, SymbolValues hints);

}  // namespace suture
