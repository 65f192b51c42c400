// Passes change a graph by building it anew.
#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/builder.h"

namespace suture {

// Offers each node, with its operands already rewritten, to `replace`. True if the graph changed. `renumbering` gets
// the new id of each node.
bool Rewrite(Graph& graph, absl::FunctionRef<std::optional<Value>(Builder&, const Node&)> replace,
             std::vector<NodeId>* renumbering = nullptr);

// Drops what no output, check or store to an input depends on. Inputs stay.
bool RemoveDeadNodes(Graph& graph);

}  // namespace suture
