#include "passes/autodiff/sweep.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "passes/autodiff/rules.h"

namespace suture {
namespace {

constexpr size_t kMostStoresToCompare = 128;

}  // namespace

class ReverseSweep::NodeContext final : public RuleContext {
 public:
  NodeContext(ReverseSweep& sweep, NodeId id) : sweep_(sweep), id_(id) {}

  const Node& node() const override { return sweep_.graph_[id_]; }
  const Node& operand_node(int position) const override { return sweep_.graph_[node().args[position]]; }
  Value Operand(int position) override { return sweep_.primal_(node().args[position]); }
  Value Result() override { return sweep_.primal_(id_); }
  bool Wants(int position) const override { return sweep_.gradients_.IsActive(node().args[position]); }
  void GiveZero(int position) override { sweep_.AdjointOf(node().args[position]); }

  bool IsColumnMajor(int position) const override {
    const Integers& strides = sweep_.flow_.GuessedStrides(node().args[position]);
    return strides.end()[-2] == 1 && strides.back() > 1;
  }

  void Give(int position, Value gradient) override {
    if (operand_node(position).rank() == 0 && gradient.rank() > 0)
      gradient = Reduce(Op::kSum, gradient, AllAxes(gradient.rank()));
    sweep_.AdjointOf(node().args[position]).Add(gradient);
  }

 private:
  ReverseSweep& sweep_;
  NodeId id_;
};

ReverseSweep::ReverseSweep(const Dataflow& flow, const GradientFlow& gradients, const Piece& piece,
                           BackwardBuilder& backward, Primal primal)
    : flow_(flow), graph_(flow.graph()), gradients_(gradients), piece_(piece), backward_(backward), primal_(primal) {
  for (NodeId id : piece.nodes) {
    if (graph_[id].op == Op::kLoad && graph_[graph_[id].args[0]].op == Op::kInput)
      loaded_inputs_.insert(graph_[id].args[0]);
  }
}

Adjoint& ReverseSweep::AdjointOf(NodeId id) {
  if (const auto known = adjoints_.find(id); known != adjoints_.end()) return known->second;
  // A load's address is in terms of the input's own strides, so its adjoint must use those too.
  const Strides strides = loaded_inputs_.contains(id) ? graph_[id].index[0].strides : flow_.NaturalStrides(id);
  return adjoints_.try_emplace(id, backward_, graph_[id].dtype, flow_.ShapeOf(id).shape, strides).first->second;
}

void ReverseSweep::Seed(NodeId result, Value gradient) {
  const Shape& shape = flow_.ShapeOf(result).shape;
  if (gradient.shape() == shape) {
    AdjointOf(result).Start(gradient);
  } else {
    AdjointOf(result).Add(Broadcast(gradient, shape));
  }
}

void ReverseSweep::ThroughStore(NodeId id, Adjoint& own) {
  const Node& store = graph_[id];
  const Footprint written{store.shape, store.index[0]};
  if (gradients_.IsActive(store.args[1]))
    AdjointOf(store.args[1]).Add(flow_.IsWholeStore(id) ? own.Total() : own.At(written));
  const NodeId before = flow_.VersionBefore(id);
  if (before < 0 || !gradients_.IsActive(before)) return;
  // The earlier version gets no gradient for the overwritten elements. They need clearing only if an earlier store
  // overlaps them.
  std::vector<Footprint> earlier;
  for (NodeId at = before; at >= 0 && gradients_.IsActive(at) && earlier.size() < kMostStoresToCompare;
       at = flow_.VersionBefore(at))
    earlier.push_back({graph_[at].shape, graph_[at].index[0]});
  const bool is_fresh =
      earlier.size() < kMostStoresToCompare && backward_.Assume([earlier, written](SymbolValues symbols) {
        return std::ranges::all_of(earlier, [&](const Footprint& other) { return AreApart(other, written, symbols); });
      });
  own.PassTo(AdjointOf(before), is_fresh ? std::nullopt : std::optional(written));
}

void ReverseSweep::Visit(NodeId id, Adjoint& own) {
  const Node& node = graph_[id];
  backward_.builder.set_position(node.position);
  if (own.is_zero() || node.op == Op::kDerive) {
    for (NodeId source : gradients_.SourcesOf(id)) AdjointOf(source);
    if (own.is_zero() || !gradients_.IsActive(node.args[1])) return;
    const Value total = own.Total();
    AdjointOf(node.args[1]).Add(total);
    if (MarksResult(node)) inner_gradients_.push_back(total);
  } else if (node.op == Op::kStore) {
    ThroughStore(id, own);
  } else if (node.op == Op::kLoad) {
    AdjointOf(flow_.VersionBefore(id)).AddAt(node.index[0], own.Total());
  } else if (node.op == Op::kView) {
    AdjointOf(node.args[0]).AddThrough(node.index, own.Total());
  } else if (node.op == Op::kGather) {
    std::vector<Value> indices;
    for (NodeId index : absl::MakeConstSpan(node.args).subspan(1)) indices.push_back(primal_(index));
    AdjointOf(node.args[0]).Scatter(indices, own.Total());
  } else {
    NodeContext context(*this, id);
    ApplyRule(context, own.Total());
  }
}

std::vector<std::optional<Value>> ReverseSweep::Run() {
  // Each gradient is stored as soon as it is complete, which frees what it is computed from.
  absl::flat_hash_map<NodeId, NodeId> first_user;
  for (NodeId id : piece_.nodes) {
    for (NodeId source : gradients_.SourcesOf(id)) first_user.try_emplace(source, id);
  }
  std::vector<std::optional<Value>> results(piece_.sources.size());
  for (auto id = piece_.nodes.rbegin(); id != piece_.nodes.rend(); ++id) {
    if (const auto own = adjoints_.find(*id); own != adjoints_.end()) Visit(*id, own->second);
    for (NodeId source : gradients_.SourcesOf(*id)) {
      const auto place = std::ranges::lower_bound(piece_.sources, source);
      if (place == piece_.sources.end() || *place != source || first_user[source] != *id || !adjoints_.contains(source))
        continue;
      results[place - piece_.sources.begin()] = AdjointOf(source).Stored(flow_.NaturalStrides(source));
    }
  }
  return results;
}

}  // namespace suture
