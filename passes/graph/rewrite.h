// Passes change a graph by building it anew.
#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/graph/builder.h"

namespace suture {

// Offers each node, with its operands already rewritten, to `replace`. True if the graph changed. `renumbering` gets
// the new id of each node.
bool Rewrite(Graph& graph, absl::FunctionRef<std::optional<Value>(Builder&, const Node&)> replace,
             std::vector<NodeId>* renumbering = nullptr);

// A node is live if it is an input, or if an output, a check or a store to an input depends on it.
std::vector<bool> FindLiveNodes(const Graph& graph);
bool RemoveDeadNodes(Graph& graph);

}  // namespace suture
