#include "passes/autodiff/differentiation.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "passes/autodiff/saving.h"
#include "passes/autodiff/sweep.h"
#include "passes/rewrite.h"

namespace suture {
namespace {

std::optional<Value> OperandOfMarker(Builder& builder, const Node& node) {
  return IsMarker(node.op) ? std::optional(Value(builder, node.args[0])) : std::nullopt;
}

Graph WithoutMarkers(Graph graph, std::vector<NodeId>& renumbering) {
  Rewrite(graph, OperandOfMarker, &renumbering);
  return graph;
}

// The slots of the inputs and outputs that take part.
absl::flat_hash_map<NodeId, int> PortsOf(const Dataflow& flow, const GradientRequest& request) {
  const Graph& graph = flow.graph();
  absl::flat_hash_map<NodeId, int> ports;
  for (int i = 0; i < std::ssize(request.inputs); ++i) {
    if (request.inputs[i].needs_gradient) ports[graph.inputs[i]] = i;
  }
  for (int i = 0; i < std::ssize(request.outputs); ++i) {
    NodeId id = request.outputs[i].history;
    if (id >= 0 && graph[id].op == Op::kAlloc) id = flow.LastVersion(id);
    if (id >= 0 && !ports.try_emplace(id, request.inputs.size() + i).second)
      throw std::logic_error("two tensors have one history");
  }
  return ports;
}

std::vector<NodeId> NodesOf(const absl::flat_hash_map<NodeId, int>& ports, const Graph& graph, bool inputs) {
  std::vector<NodeId> nodes;
  for (const auto& [id, slot] : ports) {
    if ((graph[id].op == Op::kInput) == inputs) nodes.push_back(id);
  }
  std::ranges::sort(nodes);
  return nodes;
}

}  // namespace

bool DropMarkers(Graph& graph) {
  return std::ranges::any_of(graph.nodes, IsMarker, &Node::op) && Rewrite(graph, OperandOfMarker);
}

bool Backward::Serves(SymbolValues symbols) const {
  return symbols.empty() || std::ranges::all_of(assumptions, [&](const Workshop::Test& test) { return test(symbols); });
}

// One backward graph in the making.
class Differentiation::Assembly {
 public:
  // `kept` are the plain nodes that it may start from, and `slots` says in which order they will be given.
  Assembly(const Differentiation& owner, SymbolValues symbols, bool is_portable, absl::Span<const NodeId> kept,
           const Places& places, std::vector<int> slots)
      : slots(std::move(slots)),
        owner_(owner),
        kept_(kept),
        places_(places),
        workshop_(owner.marked_, symbols, is_portable),
        plain_(owner.plain_flow_, workshop_.builder),
        marked_(owner.marked_flow_, workshop_.builder) {}

  Value Plain(NodeId marked) {
    return plain_.Get(owner_.plain_ids_[marked], [this](NodeId id) { return KeptValue(id); });
  }

  // With its own derivative.
  Value Differentiable(NodeId marked) {
    const Graph& graph = owner_.marked_;
    return marked_.Get(marked, [&](NodeId id) -> std::optional<Value> {
      if (graph[id].op == Op::kInput && owner_.gradients_.Varies(id)) return Plain(id);
      if (owner_.gradients_.Varies(id) || graph[id].op == Op::kStore) return std::nullopt;
      return IsFloat(graph[id].dtype) ? Detach(Plain(id)) : Plain(id);
    });
  }

  Value Placeholder(const Node& like) {
    return workshop_.builder.Input("primal", like.dtype, like.shape, RowMajorStrides(like.shape));
  }

  Backward Finish(int number, absl::Span<const Seed> seeds, Sweep::Primal primal) {
    const Piece& piece = owner_.gradients_.pieces()[number];
    const Dataflow& flow = owner_.marked_flow_;
    Sweep sweep(flow, owner_.gradients_, piece, workshop_, primal);
    for (int i = 0; i < std::ssize(seeds); ++i) {
      if (seeds[i] == Seed::kNone) continue;
      const NodeId id = piece.results[i];
      const bool is_dense = seeds[i] == Seed::kDense;
      sweep.Seed(id, workshop_.builder.Input(absl::StrCat("gradient", i), owner_.marked_[id].dtype,
                                             is_dense ? flow.ShapeOf(id).shape : Shape(),
                                             is_dense ? flow.NaturalStrides(id) : Strides()));
      backward_.operands.push_back(i);
    }
    first_kept_ = static_cast<int>(seeds.size());
    Graph& graph = workshop_.builder.graph();
    for (const std::optional<Value>& gradient : sweep.Run()) {
      backward_.outputs.push_back(gradient ? static_cast<int>(graph.outputs.size()) : -1);
      if (gradient) graph.outputs.push_back(gradient->id());
    }
    backward_.graph = std::move(graph);
    backward_.assumptions = std::move(workshop_.assumptions);
    return std::move(backward_);
  }

  std::vector<int> slots;  // Grows if another is needed.

 private:
  std::optional<Value> KeptValue(NodeId id) {
    const Dataflow& flow = owner_.plain_flow_;
    // The value of a whole store may be kept just as its alloc had it.
    if (const NodeId value = flow.IsWholeStore(id) ? owner_.plain_[id].args[1] : -1;
        std::ranges::binary_search(kept_, value) && places_.at(value).strides == flow.NaturalStrides(id))
      return plain_.Get(value, [this](NodeId each) { return KeptValue(each); });
    if (!std::ranges::binary_search(kept_, id)) return std::nullopt;
    const Kept& place = places_.at(id);
    const auto position = std::ranges::find(slots, place.slot) - slots.begin();
    if (position == std::ssize(slots)) slots.push_back(place.slot);
    backward_.operands.push_back(first_kept_ + static_cast<int>(position));
    return workshop_.builder.Input(absl::StrCat("saved", position), owner_.plain_[id].dtype, flow.ShapeOf(id).shape,
                                   place.strides);
  }

  const Differentiation& owner_;
  absl::Span<const NodeId> kept_;
  const Places& places_;
  Workshop workshop_;
  Recomputer plain_;
  Recomputer marked_;
  Backward backward_;
  int first_kept_ = 0;
};

Differentiation::Differentiation(Graph marked, const GradientRequest& request)
    : marked_(std::move(marked)),
      plain_(WithoutMarkers(marked_, plain_ids_)),
      marked_flow_(marked_),
      plain_flow_(plain_),
      ports_(PortsOf(marked_flow_, request)),
      gradients_(marked_flow_, NodesOf(ports_, marked_, true), NodesOf(ports_, marked_, false)),
      forward_(plain_) {
  // A backward pass of higher order starts again from the inputs, and from what they do not give, such as a draw.
  held_ =
      ChooseSaved(plain_flow_, FindConstantOperands(), FindAtHand(request, nullptr), Recomputing::kWhereverPossible);
  const std::vector<NodeId> needed = FindNeeded();
  const std::vector<bool> is_direct = FindDirectlyNeeded(plain_flow_, needed);
  held_places_ = std::exchange(places_, {});
  std::vector<bool> at_hand = FindAtHand(request, &is_direct);
  for (NodeId id : held_) at_hand[id] = at_hand[id] || !held_places_.contains(id);
  saved_ = ChooseSaved(plain_flow_, needed, at_hand, Recomputing::kByCost);

  std::vector<NodeId> fresh;
  std::ranges::copy_if(saved_, std::back_inserter(fresh), [&](NodeId id) { return !places_.contains(id); });
  std::ranges::copy_if(held_, std::back_inserter(fresh), [&](NodeId id) { return !held_places_.contains(id); });
  for (const auto& [id, place] : Save(fresh)) {
    places_.try_emplace(id, place);
    held_places_.try_emplace(id, place);
  }
  for (NodeId id : held_) held_slots_.push_back(held_places_.at(id).slot);
  AssignSlots();
}

// The plain nodes that the rules ask for.
std::vector<NodeId> Differentiation::FindNeeded() const {
  std::vector<NodeId> needed;
  for (int piece = 0; piece < std::ssize(gradients_.pieces()); ++piece) {
    Assembly assembly(*this, marked_.symbol_hints, false, {}, places_, {});
    const auto note = [&](NodeId id) {
      needed.push_back(plain_ids_[id]);
      return assembly.Placeholder(marked_[id]);
    };
    assembly.Finish(piece, std::vector(gradients_.pieces()[piece].results.size(), Seed::kDense), note);
  }
  return needed;
}

// The plain nodes that all which varies is computed from.
std::vector<NodeId> Differentiation::FindConstantOperands() const {
  std::vector<bool> matters(marked_.size());
  for (const Piece& piece : gradients_.pieces()) {
    for (NodeId id : piece.nodes) matters[id] = true;
  }
  std::vector<NodeId> operands;
  for (NodeId id = marked_.size() - 1; id >= 0; --id) {
    if (!matters[id]) continue;
    if ((!gradients_.Varies(id) && marked_[id].op != Op::kStore) || marked_[id].op == Op::kInput) {
      operands.push_back(plain_ids_[id]);
    } else {
      for (NodeId operand : marked_flow_.OperandsOf(id)) matters[operand] = true;
    }
  }
  return operands;
}

// Also notes where they are. Without `is_direct`, these are the inputs that may be held. With it, they are the inputs
// and outputs that eager autograd would have saved, as far as can be told: changing another must be no error.
std::vector<bool> Differentiation::FindAtHand(const GradientRequest& request, const std::vector<bool>* is_direct) {
  std::vector<bool> at_hand(plain_.size());
  const auto offer = [&](NodeId id, size_t slot, Strides strides) {
    if (id < 0 || (is_direct != nullptr && !(*is_direct)[id]) || plain_flow_.IsOpaque(id)) return;
    at_hand[id] = true;
    places_.try_emplace(id, Kept{static_cast<int>(slot), std::move(strides)});
  };
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    const NodeId id = plain_.inputs[i];
    if (is_direct != nullptr ? request.inputs[i].may_be_lent : request.inputs[i].may_be_held)
      offer(id, i, plain_[id].index[0].strides);
  }
  for (size_t i = 0; i < request.outputs.size() && is_direct != nullptr; ++i) {
    const NodeId output = plain_.outputs[i];
    NodeId id = plain_[output].op == Op::kAlloc ? plain_flow_.LastVersion(output) : output;
    if (id >= 0 && plain_flow_.IsWholeStore(id)) id = plain_[id].args[1];
    if (request.outputs[i].may_be_lent) offer(id, request.inputs.size() + i, plain_.OutputStrides(output));
  }
  return at_hand;
}

// Makes outputs of the forward graph of them.
Differentiation::Places Differentiation::Save(absl::Span<const NodeId> nodes) {
  absl::flat_hash_map<NodeId, NodeId> homes;  // Allocs that have a value or version anyway.
  for (NodeId id = 0; id < plain_.size(); ++id) {
    const Node& node = plain_[id];
    if (node.op != Op::kStore || std::ranges::count(plain_.outputs, node.args[0]) != 0) continue;
    if (plain_flow_.IsWholeStore(id)) homes.try_emplace(node.args[1], node.args[0]);
    homes[id] = node.args[0];
  }
  std::map<NodeId, NodeId> allocs;
  for (NodeId id : nodes) allocs[id] = -1;
  std::vector<NodeId> renumbering;
  const auto store_if_saved = [&](Builder& builder, const Node& node) -> std::optional<Value> {
    const auto id = static_cast<NodeId>(&node - forward_.nodes.data());
    if (!allocs.contains(id) || homes.contains(id)) return std::nullopt;
    const Value value = builder.Add(node);
    const Strides strides = plain_flow_.NaturalStrides(id);
    const Value alloc = builder.Alloc(node.dtype, node.shape, strides);
    Store(alloc, {strides, 0}, value);
    allocs[id] = alloc.id();
    return value;
  };
  Rewrite(forward_, store_if_saved, &renumbering);
  Places places;
  for (const auto& [id, made] : allocs) {
    const NodeId alloc = made >= 0 ? made : renumbering[homes.at(id)];
    places[id] = {static_cast<int>(forward_.inputs.size() + forward_.outputs.size()), forward_[alloc].index[0].strides};
    forward_.outputs.push_back(alloc);
  }
  RemoveDeadNodes(forward_);
  return places;
}

void Differentiation::AssignSlots() {
  const auto slot_of = [&](NodeId id) {
    const auto [known, added] =
        ports_.try_emplace(id, forward_.inputs.size() + forward_.outputs.size() + hidden_.size());
    if (added) hidden_.push_back(&marked_flow_.ShapeOf(id));
    return known->second;
  };
  for (const Piece& piece : gradients_.pieces()) {
    Slots slots;
    std::ranges::transform(piece.results, std::back_inserter(slots.results), slot_of);
    std::ranges::transform(piece.sources, std::back_inserter(slots.sources), slot_of);
    Assembly assembly(*this, marked_.symbol_hints, false, saved_, places_, {});
    assembly.Finish(static_cast<int>(slots_.size()), std::vector(piece.results.size(), Seed::kDense),
                    [&](NodeId id) { return assembly.Plain(id); });
    slots.saved = std::move(assembly.slots);
    slots_.push_back(std::move(slots));
  }
}

Backward Differentiation::BackwardOf(int piece, absl::Span<const Seed> seeds, SymbolValues symbols) const {
  Assembly assembly(*this, symbols, false, saved_, places_, slots_[piece].saved);
  return assembly.Finish(piece, seeds, [&](NodeId id) { return assembly.Plain(id); });
}

Backward Differentiation::ReplayOf(int piece, absl::Span<const Seed> seeds, SymbolValues symbols) const {
  Assembly assembly(*this, symbols, true, held_, held_places_, held_slots_);
  Backward replay = assembly.Finish(piece, seeds, [&](NodeId id) { return assembly.Differentiable(id); });
  RemoveDeadNodes(replay.graph);
  return replay;
}

}  // namespace suture
