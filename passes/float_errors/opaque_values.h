// The compiler does arithmetic itself where it can see the operands, as in `1 / np.eye(3)[0, 1]`, or a choice between
// two of them. Such an operation never reaches the processor, and so leaves nothing in its status flags.
#pragma once

#include <vector>

#include "ir/graph/graph.h"

namespace suture {

// This says for each node whether its value comes from data that only a run can see.
std::vector<bool> FindOpaqueValues(const Graph& graph);

}  // namespace suture
