#include "passes/autodiff/dataflow.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "ir/graph/control_flow.h"

namespace suture {
namespace {

// Returns the axes from the slowest to the fastest, or none if an axis is broadcast and so has no place in the order.
Axes OrderOf(const Shape& shape, const Integers& strides) {
  Axes moving;
  for (int axis : AllAxes(static_cast<int>(shape.size()))) {
    if (shape[axis] == 1) continue;
    if (strides[axis] == 0) return {};
    moving.push_back(axis);
  }
  Axes sorted = moving;
  std::ranges::sort(sorted, {}, [&](int axis) { return std::pair(-std::abs(strides[axis]), axis); });
  Axes order = AllAxes(static_cast<int>(shape.size()));
  for (size_t i = 0; i < moving.size(); ++i) order[moving[i]] = sorted[i];
  return order;
}

}  // namespace

Dataflow::Dataflow(const Graph& graph)
    : graph_(graph), before_(graph.size(), -1), is_steady_(graph.size(), true), has_unseen_writes_(graph.size()) {
  FindSteadyNodes();
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    guessed_strides_.push_back(GuessStrides(id));
    const bool has_held_operand = std::ranges::any_of(node.args, [&](NodeId arg) { return is_from_hold_[arg]; });
    // The result of an operator may be part of a surrogate.
    const bool passes_hold =
        node.op == Op::kDerive ? MarksResult(node) && is_from_hold_[node.args[0]] : has_held_operand;
    is_from_hold_.push_back(node.op == Op::kHold || passes_hold);
    if (node.op == Op::kLoad || node.op == Op::kStore) {
      const NodeId storage = node.args[0];
      const bool is_input = graph[storage].op == Op::kInput;
      before_[id] = is_input ? storage : before_[storage];
      if (node.op == Op::kStore && !is_input) before_[storage] = id;
      if (node.op == Op::kStore && (is_input || !is_steady_[id])) has_unseen_writes_[storage] = true;
    } else if (node.op == Op::kSwap) {
      for (NodeId storage : node.args) has_unseen_writes_[storage] = true;
    } else if (node.op == Op::kCall) {
      const Callee& callee = graph.callees[node.number];
      for (int i = 0; i < callee.result_count; ++i) has_unseen_writes_[node.args[callee.argument_count + i]] = true;
    }
  }
  const auto is_written = [&](NodeId input) { return has_unseen_writes_[input]; };
  if (graph.inputs_may_alias && std::ranges::any_of(graph.inputs, is_written)) {
    for (NodeId input : graph.inputs) has_unseen_writes_[input] = true;
  }
}

void Dataflow::FindSteadyNodes() {
  const Loops loops(graph_.nodes);
  for (const auto [first, last] : loops.all()) std::fill(is_steady_.begin() + first, is_steady_.begin() + last, false);
  const BoundSymbols bound(graph_.nodes);
  absl::flat_hash_set<int> seen;
  absl::flat_hash_set<int> awaited;
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const Node& node = graph_[id];
    if (IsJump(node.op) && !seen.contains(node.number)) awaited.insert(node.number);
    if (IsLabel(node.op) && seen.insert(node.number).second) awaited.erase(node.number);
    if (node.op == Op::kConstant) {
      is_steady_[id] = true;
    } else if (!awaited.empty()) {
      is_steady_[id] = false;
    } else if (!bound.empty()) {
      ForEachSymbol(node, [&](int symbol) { is_steady_[id] = is_steady_[id] && !bound.Has(symbol); });
    }
  }
}

NodeIds Dataflow::OperandsOf(NodeId id) const {
  const Node& node = graph_[id];
  NodeIds operands(node.args.begin(), node.args.end());
  if (node.op != Op::kLoad && node.op != Op::kStore) return operands;
  operands.erase(operands.begin());
  if (before_[id] >= 0) operands.push_back(before_[id]);
  return operands;
}

bool Dataflow::IsOpaque(NodeId id) const {
  const Node& node = graph_[id];
  return !is_steady_[id] || (node.op == Op::kInput && has_unseen_writes_[id]) ||
         (node.op == Op::kLoad && has_unseen_writes_[node.args[0]]);
}

bool Dataflow::IsWholeStore(NodeId id) const {
  const Node& store = graph_[id];
  if (store.op != Op::kStore) return false;
  const Node& alloc = graph_[store.args[0]];
  return before_[id] < 0 && before_[store.args[0]] == id && !has_unseen_writes_[store.args[0]] &&
         store.shape == alloc.shape && store.index[0] == Normalize(alloc.index[0], alloc.shape);
}

Integers Dataflow::GuessStrides(NodeId id) const {
  const Node& node = graph_[id];
  const SymbolValues hints = graph_.symbol_hints;
  if (IsStorage(node.op) || node.op == Op::kLoad) return EvaluateAll(node.index[0].strides, hints);
  if (node.op == Op::kView) {
    const Integers& source = guessed_strides_[node.args[0]];
    return EvaluateAll(Compose({{source.begin(), source.end()}, 0}, node.index, node.rank()).strides, hints);
  }
  for (NodeId arg :
       IsElementwise(node.op) || IsMarker(node.op) ? absl::MakeConstSpan(node.args) : absl::Span<const NodeId>()) {
    const Axes order = graph_[arg].shape == node.shape ? OrderOf(node.shape, guessed_strides_[arg]) : Axes();
    if (!order.empty()) return EvaluateAll(DenseStrides(node.shape, order), hints);
  }
  return EvaluateAll(RowMajorStrides(node.shape), hints);
}

Strides Dataflow::NaturalStrides(NodeId id) const {
  const Node& node = graph_[id];
  if (node.op == Op::kStore) return ShapeOf(id).index[0].strides;
  const Axes order = OrderOf(node.shape, guessed_strides_[id]);
  return order.empty() ? RowMajorStrides(node.shape) : DenseStrides(node.shape, order);
}

int64_t Dataflow::TypicalBytes(NodeId id) const {
  return ElementCount(ShapeOf(id).shape).Evaluate(graph_.symbol_hints) * ByteSize(graph_[id].dtype);
}

// A version needs the values of all the stores up to it, which are listed from the latest to the earliest.
NodeIds Recomputer::Needs(NodeId id) const {
  const Node& node = flow_.graph()[id];
  if (node.op == Op::kDerive)
    return {node.args.begin(), node.args.begin() + (MarksResult(node) || flow_.IsFromHold(node.args[1]) ? 1 : 2)};
  if (node.op != Op::kStore) return flow_.OperandsOf(id);
  NodeIds values;
  for (NodeId store = id; store >= 0; store = flow_.VersionBefore(store))
    values.push_back(flow_.graph()[store].args[1]);
  return values;
}

Value Recomputer::Make(NodeId id, const NodeIds& needs) {
  const Graph& graph = flow_.graph();
  Node node = graph[id];
  builder_.set_position(node.position);
  if (flow_.IsOpaque(id) || node.op == Op::kInput) throw std::logic_error("a value that is needed has not been saved");
  const auto new_memory = [&] { return builder_.Add(graph[node.args[0]]); };
  if (node.op == Op::kStore) {
    NodeIds stores;
    for (NodeId store = id; store >= 0; store = flow_.VersionBefore(store)) stores.push_back(store);
    const Value memory = new_memory();
    for (size_t i = stores.size(); i-- > 0;) Store(memory, graph[stores[i]].index[0], {builder_, made_[needs[i]]});
    return memory;
  }
  if (node.op == Op::kLoad && needs.empty()) return Load(new_memory(), node.shape, node.index[0]);
  if (node.op == Op::kHold || (node.op == Op::kDerive && needs.size() == 1)) return {builder_, made_[needs[0]]};
  node.args.clear();
  for (NodeId need : needs) node.args.push_back(made_[need]);
  return builder_.Add(std::move(node));
}

// A chain of operands may be as long as the graph, so this does not recurse.
Value Recomputer::Get(NodeId id, Leaf leaf, std::optional<Amend> amend) {
  for (std::vector<NodeId> pending = {id}; !pending.empty();) {
    const NodeId next = pending.back();
    if (const std::optional<Value> at_hand = made_[next] < 0 ? leaf(next) : std::nullopt) made_[next] = at_hand->id();
    if (made_[next] >= 0) {
      pending.pop_back();
      continue;
    }
    const NodeIds needs = Needs(next);
    for (NodeId need : needs) {
      if (made_[need] < 0) pending.push_back(need);
    }
    if (pending.back() != next) continue;
    const Value made = Make(next, needs);
    made_[next] = (amend ? (*amend)(next, made) : made).id();
  }
  return {builder_, made_[id]};
}

}  // namespace suture
