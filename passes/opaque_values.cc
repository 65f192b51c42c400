#include "passes/opaque_values.h"

#include <algorithm>

#include "ir/flow.h"

namespace suture {

std::vector<bool> FindOpaqueValues(const Graph& graph) {
  std::vector<bool> is_opaque(graph.size());
  // What a loop stores may be read earlier in its next turn, so that is settled first.
  const Loops loops(graph.nodes);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::kStore && loops.Start(id) != id) is_opaque[graph[id].args[0]] = true;
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const bool has_opaque_operand = std::ranges::any_of(
        node.args, [&](NodeId arg) { return is_opaque[arg] && ElementCount(graph[arg].shape) != 0; });
    if (node.op == Op::kCall || node.op == Op::kSwap) {
      for (NodeId arg : node.args) is_opaque[arg] = is_opaque[arg] || IsStorage(graph[arg].op);
    } else if (node.op == Op::kStore) {
      is_opaque[node.args[0]] = has_opaque_operand;
    } else if (node.op == Op::kSelect) {
      is_opaque[id] = is_opaque[node.args[1]] || is_opaque[node.args[2]];
    } else if (node.op == Op::kCast && graph[node.args[0]].dtype == DType::kBool) {
      is_opaque[id] = false;  // It is a choice between 0 and 1.
    } else if (node.op == Op::kInput || has_opaque_operand) {
      is_opaque[id] = true;
    }
  }
  return is_opaque;
}

}  // namespace suture
