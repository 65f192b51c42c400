#include "passes/float_errors/computed_elements.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/graph/control_flow.h"
#include "passes/float_errors/read_parts.h"

namespace suture {
namespace {

// Returns whether a view contains every element of its source, perhaps rearranged or repeated.
bool HasAllOfSource(const Graph& graph, const Node& view) {
  Shape moving;
  for (int axis : AllAxes(view.rank())) {
    if (std::ranges::any_of(view.index, [&](const Affine& index) { return index.strides[axis] != 0; }))
      moving.push_back(view.shape[axis]);
  }
  return ElementCount(moving) == ElementCount(graph[view.args[0]].shape);
}

// Returns whether a store updates a running total, and so always reads the value that it overwrites.
bool ReadsOldValue(const Graph& graph, const Node& store) {
  return std::ranges::any_of(graph[store.args[1]].args, [&](NodeId id) {
    return graph[id].op == Op::kLoad && graph[id].args[0] == store.args[0];
  });
}

// Returns, for each store of a scalar, whether a later store may overwrite it unread, in this iteration or the next.
std::vector<bool> FindReplacedStores(const Graph& graph) {
  const Loops loops(graph.nodes);
  std::vector<NodeId> innermost_loops(graph.size(), -1);
  for (const auto [first, last] : loops.all())
    std::fill(innermost_loops.begin() + first, innermost_loops.begin() + last, first);
  absl::flat_hash_map<int, NodeId> bindings;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::kBind) bindings[graph[id].number] = id;
  }
  const auto moves_with_turns = [&](NodeId store) {
    bool moves = false;
    graph[store].index[0].offset.ForEachSymbol(
        [&](int symbol) { moves |= bindings.contains(symbol) && bindings[symbol] > innermost_loops[store]; });
    return moves;
  };
  std::vector<bool> is_replaced(graph.size());
  absl::flat_hash_set<std::pair<NodeId, SymInt>> later_elements;
  absl::flat_hash_set<NodeId> later_arrays;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& store = graph[id];
    if (store.op != Op::kStore) continue;
    const std::pair element(store.args[0], store.index[0].offset);
    const bool is_blind = !ReadsOldValue(graph, store);
    is_replaced[id] = later_elements.contains(element) ||
                      (element.second.is_constant() && later_arrays.contains(store.args[0])) ||
                      (is_blind && innermost_loops[id] >= 0 && !moves_with_turns(id));
    if (is_blind && store.rank() == 0) later_elements.insert(element);
    if (is_blind && store.rank() > 0) later_arrays.insert(store.args[0]);
  }
  return is_replaced;
}

}  // namespace

ComputedElements FindComputedElements(const Graph& graph, const std::vector<bool>& is_live,
                                      const std::vector<bool>& is_wanted) {
  ComputedElements computed{std::vector<bool>(graph.size())};
  std::vector<bool>& is_whole = computed.is_whole;
  for (NodeId id : graph.outputs) is_whole[id] = true;
  std::vector<int> blocks = {0};
  for (const Node& node : graph.nodes) blocks.push_back(blocks.back() + (IsControl(node.op) ? 1 : 0));
  const std::vector<bool> is_replaced = FindReplacedStores(graph);
  ReadParts parts(graph);

  const auto needs_array = [&](NodeId user, NodeId arg) -> bool {
    const Node& node = graph[user];
    // The source of a gather is stored first, and so is whatever a later block uses.
    if ((node.op == Op::kGather && arg == node.args[0]) || blocks[arg] != blocks[user]) return true;
    return is_whole[user] && (node.op != Op::kView || HasAllOfSource(graph, node));
  };
  const auto needs_scalar = [&](NodeId user, NodeId arg) -> bool {
    const Node& node = graph[user];
    if (blocks[arg] != blocks[user]) return false;
    // A variable is read by a later block, which a branch may skip.
    const bool is_variable = node.op == Op::kStore && graph[node.args[0]].op != Op::kInput &&
                             node.index[0].offset.is_constant() && blocks[user] != blocks.back();
    if (node.op == Op::kStore) return !is_replaced[user] && (!is_variable || ReadsOldValue(graph, node));
    return node.rank() > 0 || (is_whole[user] && (node.op != Op::kSelect || arg == node.args[0]));
  };
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (!is_live[id] || ElementCount(graph[id].shape) == 0) continue;
    const Op op = graph[id].op;
    if (IsEffect(op) || HasAxes(op) || IsProduct(op) || parts.CoverAllOf(id)) is_whole[id] = true;
    if (!is_whole[id] && is_wanted[id]) {
      computed.rests[id] = parts.RestOf(id);
      is_whole[id] = true;
    }
    for (NodeId arg : graph[id].args) {
      if (graph[arg].rank() > 0 ? needs_array(id, arg) : needs_scalar(id, arg)) is_whole[arg] = true;
      if (!is_whole[arg]) parts.PassOn(id, is_whole[id], arg);
    }
  }
  return computed;
}

}  // namespace suture
