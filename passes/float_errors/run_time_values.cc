#include "passes/float_errors/run_time_values.h"

#include <algorithm>

#include "ir/graph/control_flow.h"

namespace suture {

std::vector<bool> FindRunTimeValues(const Graph& graph) {
  std::vector<bool> is_opaque(graph.size());
  const auto mark_storage_of = [&](const Node& node) {
    for (NodeId arg : node.args) is_opaque[arg] = is_opaque[arg] || IsStorage(graph[arg].op);
  };
  const Loops loops(graph.nodes);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const bool has_opaque_operand = std::ranges::any_of(
        node.args, [&](NodeId arg) { return is_opaque[arg] && ElementCount(graph[arg].shape) != 0; });
    if (node.op == Op::kLoop) {
      // The next iteration may read what a loop writes, so those storages are opaque from the loop's header on.
      const NodeId last = std::ranges::find(loops.all(), id, &Loops::Loop::first)->last;
      for (NodeId step = id; step < last; ++step) {
        const Op op = graph[step].op;
        if (op == Op::kStore || op == Op::kCall || op == Op::kSwap) mark_storage_of(graph[step]);
      }
    } else if (node.op == Op::kCall || node.op == Op::kSwap) {
      mark_storage_of(node);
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
