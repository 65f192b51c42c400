#include "passes/graph/rewrite.h"
#include "absl/container/flat_hash_set.h"
#include "ir/graph/control_flow.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace suture {
namespace {

template <typename Ids>
void Renumber(Ids& ids, const std::vector<NodeId>& new_ids) {
  for (NodeId& id : ids) id = new_ids[id];
}

}  // namespace

std::vector<bool> FindLiveNodes(const Graph& graph) {
  std::vector<bool> live(graph.size());
  for (NodeId id : graph.inputs) live[id] = true;
  for (NodeId id : graph.outputs) live[id] = true;
  absl::flat_hash_set<int> live_symbols;
  // Going backwards, an alloc is live only if something later reads it.
  const auto matters = [&](const Node& node) {
    if (node.op == Op::kBind) return live_symbols.contains(node.number);
    if (node.op == Op::kStore || node.op == Op::kSwap || node.op == Op::kReserve)
      return live[node.args[0]] || (node.op == Op::kSwap && live[node.args[1]]);
    return IsEffect(node.op);
  };
  // A loop's back edge makes earlier nodes later ones too, so this iterates to a fixed point.
  const bool has_loop = std::ranges::count(graph.nodes, Op::kLoop, &Node::op) != 0;
  for (std::vector<bool> before; before != live && (before.empty() || has_loop);) {
    before = live;
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
      const Node& node = graph[id];
      if (!live[id] && !matters(node)) continue;
      live[id] = true;
      ForEachSymbol(node, [&](int symbol) { live_symbols.insert(symbol); });
      for (NodeId arg : node.args) live[arg] = true;
    }
  }
  return live;
}

bool Rewrite(Graph& graph, absl::FunctionRef<std::optional<Value>(Builder&, const Node&)> replace,
             std::vector<NodeId>* renumbering) {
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
  if (renumbering != nullptr) *renumbering = std::move(new_ids);
  return changed;
}

bool RemoveDeadNodes(Graph& graph) {
  const std::vector<bool> live = FindLiveNodes(graph);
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
