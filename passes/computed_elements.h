// Fusion computes only the elements that something reads, so of `(1 / x)[:2]` it computes two. LLVM in turn moves a
// scalar operation to the branch that uses it, or out of a loop if only the last turn's result is used.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace suture {

// This says for each node whether its kernels are sure to compute all of its elements.
std::vector<bool> FindWhollyComputed(const Graph& graph, const std::vector<bool>& is_live);

}  // namespace suture
