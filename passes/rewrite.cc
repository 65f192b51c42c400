#include "passes/rewrite.h"

#include <utility>
#include <vector>

namespace suture {
namespace {

template <typename Ids>
void Renumber(Ids& ids, const std::vector<NodeId>& new_ids) {
  for (NodeId& id : ids) id = new_ids[id];
}

}  // namespace

bool Rewrite(Graph& graph, absl::FunctionRef<std::optional<Value>(Builder&, const Node&)> replace) {
  Builder builder = Builder::Like(graph);
  std::vector<NodeId> new_ids;
  bool changed = false;
  for (Node& node : graph.nodes) {
    Renumber(node.args, new_ids);
    builder.set_position(node.position);
    const std::optional<Value> replacement = replace(builder, node);
    const NodeId next = builder.graph().size();
    const Op op = node.op;
    new_ids.push_back(replacement ? replacement->id() : builder.Add(std::move(node)).id());
    changed |= replacement || new_ids.back() != next || builder.graph()[next].op != op;
  }
  graph.nodes = std::move(builder.graph().nodes);
  Renumber(graph.inputs, new_ids);
  Renumber(graph.outputs, new_ids);
  return changed;
}

bool RemoveDeadNodes(Graph& graph) {
  std::vector<bool> live(graph.size());
  for (NodeId id : graph.inputs) live[id] = true;
  for (NodeId id : graph.outputs) live[id] = true;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    // Going backwards, an alloc is live only if something later reads it.
    if (node.op == Op::kCheck || (node.op == Op::kStore && live[node.args[0]])) live[id] = true;
    if (!live[id]) continue;
    for (NodeId arg : node.args) live[arg] = true;
  }
  std::vector<NodeId> new_ids(graph.size());
  std::vector<Node> kept;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!live[id]) continue;
    new_ids[id] = static_cast<NodeId>(kept.size());
    Renumber(kept.emplace_back(std::move(graph.nodes[id])).args, new_ids);
  }
  const bool changed = kept.size() != graph.nodes.size();
  graph.nodes = std::move(kept);
  Renumber(graph.inputs, new_ids);
  Renumber(graph.outputs, new_ids);
  return changed;
}

}  // namespace suture
