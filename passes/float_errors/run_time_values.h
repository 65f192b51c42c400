// Finds the values that the compiler cannot constant-fold.
//
// The compiler folds arithmetic whose operands it can see, as in `1 / np.eye(3)[0, 1]`, even through a choice between
// two constants. Such an operation never reaches the processor, and so sets none of its status flags.
#pragma once

#include <vector>

#include "ir/graph/graph.h"

namespace suture {

// Returns, for each node, whether its value depends on data that is known only at run time.
std::vector<bool> FindRunTimeValues(const Graph& graph);

}  // namespace suture
