// Fusion computes only the elements that something reads, so of `(1 / x)[:2]` it computes two. LLVM in turn moves a
// scalar operation to the branch that uses it, or out of a loop if only the last turn's result is used.
#pragma once

#include <map>
#include <vector>

#include "ir/graph/graph.h"
#include "passes/graph/boxes.h"

namespace suture {

struct ComputedElements {
  std::vector<bool> is_whole;  // This says for each node whether its kernels are sure to compute all of its elements.
  // That holds only if these parts of these arrays are computed too. They are often no more than a border.
  std::map<NodeId, std::vector<Box>> rests;
};

// Each live array that `is_wanted` marks comes out as whole, with a rest if need be.
ComputedElements FindComputedElements(const Graph& graph, const std::vector<bool>& is_live,
                                      const std::vector<bool>& is_wanted);

}  // namespace suture
