#include "passes/computed_elements.h"

#include <algorithm>

namespace suture {
namespace {

// Whether a view has each element of its source, perhaps rearranged or repeated.
bool HasAllOfSource(const Graph& graph, const Node& view) {
  Shape moving;
  for (int axis : AllAxes(view.rank())) {
    if (std::ranges::any_of(view.index, [&](const Affine& index) { return index.strides[axis] != 0; }))
      moving.push_back(view.shape[axis]);
  }
  return ElementCount(moving) == ElementCount(graph[view.args[0]].shape);
}

// Whether a later store may replace this scalar before anything has read it. A running total is always read.
bool MayBeReplaced(const Graph& graph, const Node& store) {
  const auto is_earlier_value = [&](NodeId id) {
    return graph[id].op == Op::kLoad && graph[id].args[0] == store.args[0];
  };
  return store.index[0].offset.is_constant() && std::ranges::none_of(graph[store.args[1]].args, is_earlier_value);
}

}  // namespace

std::vector<bool> FindWhollyComputed(const Graph& graph, const std::vector<bool>& is_live) {
  std::vector<bool> is_whole(graph.size());
  for (NodeId id : graph.outputs) is_whole[id] = true;
  std::vector<int> blocks = {0};
  for (const Node& node : graph.nodes) blocks.push_back(blocks.back() + (IsControl(node.op) ? 1 : 0));

  const auto needs_array = [&](NodeId user, NodeId arg) -> bool {
    const Node& node = graph[user];
    // The source of a gather is stored first, and so is whatever a later block uses.
    if ((node.op == Op::kGather && arg == node.args[0]) || blocks[arg] != blocks[user]) return true;
    return is_whole[user] && (node.op != Op::kView || HasAllOfSource(graph, node));
  };
  const auto needs_scalar = [&](NodeId user, NodeId arg) -> bool {
    const Node& node = graph[user];
    if (blocks[arg] != blocks[user]) return false;
    if (node.op == Op::kStore) return blocks[user] == blocks.back() || !MayBeReplaced(graph, node);
    return node.rank() > 0 || (is_whole[user] && (node.op != Op::kSelect || arg == node.args[0]));
  };
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (!is_live[id]) continue;
    const Op op = graph[id].op;
    if (IsEffect(op) || HasAxes(op) || IsProduct(op)) is_whole[id] = true;
    for (NodeId arg : graph[id].args) {
      if (graph[arg].rank() > 0 ? needs_array(id, arg) : needs_scalar(id, arg)) is_whole[arg] = true;
    }
  }
  return is_whole;
}

}  // namespace suture
