// Declares the rewrite driver that graph passes share, and dead code elimination.
//
// A pass changes a graph by rebuilding it, so the builder folds and deduplicates whatever the pass produces.
// RemoveDeadNodes also removes the stores to an alloc that nothing reads afterwards:
//
//   %t: f32[n] = alloc
//   %e = exp %x
//   store %t, %e at(i0)      =>
//   %y = neg %x                    %y = neg %x
//   return %y                      return %y
#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/graph/builder.h"

namespace suture {

// Calls `replace` on each node, with its operands already rewritten, and keeps the node if that returns nullopt.
// Returns whether the graph changed. `renumbering` receives the new id of each node. A replacement inherits
// the node's position, but neither `is_strict` nor `watch`.
bool Rewrite(Graph& graph, absl::FunctionRef<std::optional<Value>(Builder&, const Node&)> replace,
             std::vector<NodeId>* renumbering = nullptr);

// The roots of liveness are the inputs, the outputs, the stores to inputs, and all other effects except `bind`, `swap`
// and stores to allocs.
std::vector<bool> FindLiveNodes(const Graph& graph);
bool RemoveDeadNodes(Graph& graph);

}  // namespace suture
