#pragma once

#include <optional>
#include <vector>

#include "passes/fusion/task.h"

namespace suture {

// Splits a long reduction that has too few rows for the threads, or that runs down the columns of a large array.
// `task` then stores partial results in a new buffer, and the task returned reduces those. The pieces do not depend on
// the number of threads, so neither does the result.
std::optional<Task> SplitReduction(Task& task, std::vector<Buffer>& buffers, SymbolValues hints);

}  // namespace suture
