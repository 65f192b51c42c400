#include "passes/autodiff/saving.h"

#include <algorithm>

#include "passes/autodiff/min_cut.h"

namespace suture {
namespace {

// The unit of cost is one byte read or written. A saved byte costs more: it stays allocated, and is read cold.
constexpr int64_t kCostOfSavedByte = 4;
constexpr int64_t kCostOfSavedTensor = 16 << 10;
constexpr int64_t kInstructionsPerByte = 12;      // This much OpInfo::cost on an element is as costly as moving it.
constexpr int64_t kMostBytes = int64_t{1} << 40;  // This keeps sums far below MinCut::kInfinite.

// Marks the nodes that the forward pass stores anyway. To recompute one, the backward pass must store it too.
std::vector<bool> FindStored(const Graph& graph) {
  std::vector<bool> stored(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    stored[id] = IsProduct(node.op) || HasAxes(node.op) || node.op == Op::kStore;
    if (node.op == Op::kStore) stored[node.args[1]] = true;
    for (NodeId arg : IsProduct(node.op) ? absl::MakeConstSpan(node.args) : absl::Span<const NodeId>()) {
      if (graph[arg].op == Op::kView) arg = graph[arg].args[0];
      if (graph[arg].op != Op::kLoad) stored[arg] = true;
    }
  }
  return stored;
}

class Costs {
 public:
  Costs(const Dataflow& flow, const std::vector<bool>& at_hand, Recomputing recomputing)
      : flow_(flow), graph_(flow.graph()), at_hand_(at_hand), recomputing_(recomputing), stored_(FindStored(graph_)) {}

  int64_t OfSaving(NodeId id) const {
    if (at_hand_[id]) return 0;
    const Node& node = graph_[id];
    if (!flow_.IsSteady(id)) return MinCut::kInfinite;
    // A version is saved as its alloc, so it must be the last one. For a whole store, the value is saved instead.
    if (node.op == Op::kStore && (flow_.IsWholeStore(id) || flow_.LastVersion(node.args[0]) != id ||
                                  std::ranges::count(graph_.outputs, node.args[0]) != 0))
      return MinCut::kInfinite;
    return kCostOfSavedTensor + Bytes(id) * kCostOfSavedByte;
  }

  int64_t OfRecomputing(NodeId id) const {
    const Node& node = graph_[id];
    // A copy of an input need not have its strides.
    const bool loads_copy = node.op == Op::kLoad && graph_[node.args[0]].op == Op::kInput && !at_hand_[node.args[0]];
    if (node.op == Op::kInput || flow_.IsOpaque(id) || loads_copy) return MinCut::kInfinite;
    if (recomputing_ == Recomputing::kWhereverPossible || flow_.IsWholeStore(id)) return 0;
    if (IsProduct(node.op)) return MinCut::kInfinite;
    if (node.op == Op::kStore) return 0;  // The cost is counted for the stored value.
    const int64_t work = Bytes(IsReduction(node.op) ? node.args[0] : id) * Info(node.op).cost / kInstructionsPerByte;
    return work + (IsReduction(node.op) ? Bytes(node.args[0]) : 0) + (stored_[id] ? 2 * Bytes(id) : 0);
  }

 private:
  int64_t Bytes(NodeId id) const { return std::clamp<int64_t>(flow_.TypicalBytes(id), 0, kMostBytes); }

  const Dataflow& flow_;
  const Graph& graph_;
  const std::vector<bool>& at_hand_;
  Recomputing recomputing_;
  std::vector<bool> stored_;
};

}  // namespace

// The sink's side of the cut is the backward pass. Each node has two vertices: one is on that side if the node is
// recomputed there, and the other if it is available there at all.
std::vector<NodeId> ChooseSaved(const Dataflow& flow, absl::Span<const NodeId> needed, const std::vector<bool>& at_hand,
                                Recomputing recomputing) {
  const NodeId count = flow.graph().size();
  const auto computed = [](NodeId id) { return 2 + 2 * id; };
  const auto present = [](NodeId id) { return 3 + 2 * id; };
  const Costs costs(flow, at_hand, recomputing);
  MinCut cut(computed(count));
  std::vector<bool> matters(count);
  for (NodeId id : needed) {
    if (!matters[id]) cut.AddEdge(present(id), MinCut::kSink, MinCut::kInfinite);
    matters[id] = true;
  }
  for (NodeId id = count - 1; id >= 0; --id) {
    if (!matters[id]) continue;
    const int64_t of_recomputing = at_hand[id] ? MinCut::kInfinite : costs.OfRecomputing(id);
    cut.AddEdge(MinCut::kSource, computed(id), of_recomputing);
    cut.AddEdge(computed(id), present(id), costs.OfSaving(id));
    for (NodeId operand : of_recomputing < MinCut::kInfinite ? flow.OperandsOf(id) : NodeIds()) {
      cut.AddEdge(present(operand), computed(id), MinCut::kInfinite);
      matters[operand] = true;
    }
  }
  const std::vector<bool> is_backward = cut.Solve();
  std::vector<NodeId> saved;
  for (NodeId id = 0; id < count; ++id) {
    if (is_backward[present(id)] && !is_backward[computed(id)]) saved.push_back(id);
  }
  return saved;
}

std::vector<bool> FindDirectlyNeeded(const Dataflow& flow, absl::Span<const NodeId> needed) {
  const Graph& graph = flow.graph();
  std::vector<bool> is_direct(graph.size());
  for (NodeId id : needed) is_direct[id] = true;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Op op = graph[id].op;
    const bool is_test = graph[id].dtype == DType::kBool && IsElementwise(op) && Info(op).result == ResultType::kBool;
    if (!is_direct[id] || !(OnlyMoves(op) || op == Op::kCast || is_test)) continue;
    for (NodeId operand : flow.OperandsOf(id)) is_direct[operand] = true;
  }
  return is_direct;
}

std::vector<bool> FindUsed(const Dataflow& flow, absl::Span<const NodeId> needed, absl::Span<const NodeId> saved) {
  std::vector<bool> is_used(flow.graph().size());
  for (NodeId id : needed) is_used[id] = true;
  for (NodeId id = flow.graph().size() - 1; id >= 0; --id) {
    if (!is_used[id] || std::ranges::binary_search(saved, id)) continue;
    for (NodeId operand : flow.OperandsOf(id)) is_used[operand] = true;
  }
  return is_used;
}

}  // namespace suture
