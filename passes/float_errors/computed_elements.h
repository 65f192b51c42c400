// Finds the operations whose elements are all certain to be computed, since only those show all their errors.
//
// Fusion computes only the elements that something reads, so of `(1 / x)[:2]` it computes two. LLVM in turn sinks a
// scalar operation into the branch that uses it, or out of a loop if only the last iteration's result is used.
#pragma once

#include <map>
#include <vector>

#include "ir/graph/graph.h"
#include "passes/graph/boxes.h"

namespace suture {

struct ComputedElements {
  // This says, for each node, whether its kernels are certain to compute all of its elements.
  std::vector<bool> is_whole;
  // The *rest* of an array is the boxes that nothing reads, which are often only a border. `is_whole` holds only if the
  // caller has these computed too.
  std::map<NodeId, std::vector<Box>> rests;
};

// Every live array that `is_wanted` marks comes out as whole, with a rest if necessary.
ComputedElements FindComputedElements(const Graph& graph, const std::vector<bool>& is_live,
                                      const std::vector<bool>& is_wanted);

}  // namespace suture
