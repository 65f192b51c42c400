#include "passes/autodiff/differentiation.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <stdexcept>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "passes/autodiff/saving.h"
#include "passes/autodiff/sweep.h"
#include "passes/graph/rewrite.h"

namespace suture {
namespace {

std::optional<Value> OperandOfMarker(Builder& builder, const Node& node) {
  return IsMarker(node.op) ? std::optional(Value(builder, node.args[0])) : std::nullopt;
}

// Removes the aliases too, since only markers use them.
Graph WithoutMarkers(Graph graph, size_t input_count, std::vector<NodeId>& renumbering) {
  Rewrite(graph, OperandOfMarker, &renumbering);
  graph.inputs.resize(input_count);
  graph.input_names.resize(input_count);
  return graph;
}

// Maps the node of each input and output that needs a gradient to its port.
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

std::vector<NodeId> NodesOf(const absl::flat_hash_map<NodeId, int>& ports, const Graph& graph, bool inputs,
                            absl::Span<const NodeId> others = {}) {
  std::vector<NodeId> nodes(others.begin(), others.end());
  for (const auto& [id, port] : ports) {
    if ((graph[id].op == Op::kInput) == inputs) nodes.push_back(id);
  }
  std::ranges::sort(nodes);
  return nodes;
}

// Returns the operands whose values the node's derivative depends on.
NodeIds ReadByDerivative(const Dataflow& flow, const GradientFlow& gradients, NodeId id) {
  const Node& node = flow.graph()[id];
  switch (node.op) {
    case Op::kAdd:
    case Op::kSub:
    case Op::kNeg:
    case Op::kCast:
    case Op::kSum:
    case Op::kCumSum: return {};
    case Op::kSelect: return {node.args[0]};
    case Op::kGather: return {node.args.begin() + 1, node.args.end()};
    case Op::kMul:
    case Op::kMatmul:
      if (!gradients.Varies(node.args[0])) return {node.args[0]};
      [[fallthrough]];
    case Op::kDiv: return gradients.Varies(node.args[1]) ? flow.OperandsOf(id) : NodeIds{node.args[1]};
    default: return OnlyMoves(node.op) || IsMarker(node.op) ? NodeIds() : flow.OperandsOf(id);
  }
}

}  // namespace

bool DropMarkers(Graph& graph) {
  return std::ranges::any_of(graph.nodes, IsMarker, &Node::op) && Rewrite(graph, OperandOfMarker);
}

bool Backward::Serves(SymbolValues symbols) const {
  return symbols.empty() ||
         std::ranges::all_of(assumptions, [&](const BackwardBuilder::Test& test) { return test(symbols); });
}

// An assembly builds one backward graph.
class Differentiation::Assembly {
 public:
  // `kept` lists the plain nodes that the graph may take as inputs, and `ports` the order in which they are passed.
  Assembly(const Differentiation& owner, SymbolValues symbols, bool is_portable, absl::Span<const NodeId> kept,
           const KeptNodes& places, std::vector<int> ports)
      : ports(std::move(ports)),
        owner_(owner),
        kept_(kept),
        places_(places),
        backward_(owner.marked_, symbols, is_portable),
        plain_(owner.plain_flow_, backward_.builder),
        marked_(owner.marked_flow_, backward_.builder) {}

  Value Plain(NodeId marked) {
    return plain_.Get(owner_.plain_ids_[marked], [this](NodeId id) { return KeptValue(id); });
  }

  // Returns the same value as Plain, but with a derivative, which ends at the inputs and the links.
  //
  // A value that no derivative reads is not recomputed, and anything may stand in for it. In `tanh(x @ w + b)`, if the
  // sum is held, that applies to `b` and the product: the sum takes only its derivative from them.
  Value Differentiable(NodeId marked, int piece) {
    const Graph& graph = owner_.marked_;
    const Links& links = owner_.links_[piece];
    const auto is_repeated = [&](NodeId id) {
      return graph[id].op != Op::kStore && !owner_.IsAlias(id) && owner_.is_repeated_[owner_.plain_ids_[id]];
    };
    const auto with_true_value = [&](NodeId id, Value path) {
      return is_repeated(id) ? Derive(Plain(id), path) : path;
    };
    const auto leaf = [&](NodeId id) -> std::optional<Value> {
      const Node& node = graph[id];
      if (node.op == Op::kStore) return std::nullopt;
      if (!owner_.gradients_.Varies(id)) {
        if (!is_repeated(id)) return Broadcast(backward_.builder.Constant(node.dtype, {}), node.shape);
        return IsFloat(node.dtype) ? Detach(Plain(id)) : Plain(id);
      }
      if (links.contains(id)) return with_true_value(id, Link(id, piece));
      if (const NodeId version = node.op == Op::kLoad ? owner_.marked_flow_.VersionBefore(id) : -1;
          links.contains(version) && !owner_.IsAlias(version))
        return with_true_value(id, Load(Link(version, piece), node.shape, node.index[0]));
      return node.op == Op::kInput ? std::optional(Plain(id)) : std::nullopt;
    };
    const auto amend = [&](NodeId id, Value made) {
      const bool is_true =
          MarksResult(graph[id]) || std::ranges::all_of(owner_.marked_flow_.OperandsOf(id), is_repeated);
      return is_true ? made : with_true_value(id, made);
    };
    return marked_.Get(marked, leaf, amend);
  }

  Value Placeholder(const Node& like) {
    return backward_.builder.Input("primal", like.dtype, like.shape, RowMajorStrides(like.shape));
  }

  Backward Finish(int number, absl::Span<const Seed> seeds, ReverseSweep::Primal primal) {
    const Piece& piece = owner_.gradients_.pieces()[number];
    const Dataflow& flow = owner_.marked_flow_;
    ReverseSweep sweep(flow, owner_.gradients_, piece, backward_, primal);
    for (int i = 0; i < std::ssize(seeds); ++i) {
      if (seeds[i] == Seed::kNone) continue;
      const NodeId id = piece.results[i];
      const bool is_dense = seeds[i] == Seed::kDense;
      sweep.Seed(id, backward_.builder.Input(absl::StrCat("gradient", i), owner_.marked_[id].dtype,
                                             is_dense ? flow.ShapeOf(id).shape : Shape(),
                                             is_dense ? flow.NaturalStrides(id) : Strides()));
      result_.operands.push_back(i);
    }
    first_kept_ = static_cast<int>(seeds.size());
    Graph& graph = backward_.builder.graph();
    const auto give = [&](const std::optional<Value>& gradient) {
      result_.outputs.push_back(gradient ? static_cast<int>(graph.outputs.size()) : -1);
      if (gradient) graph.outputs.push_back(gradient->id());
    };
    std::ranges::for_each(sweep.Run(), give);
    if (backward_.is_portable) {
      std::ranges::for_each(sweep.inner_gradients(), give);
      RemoveDeadNodes(graph);
    }
    result_.graph = std::move(graph);
    result_.assumptions = std::move(backward_.assumptions);
    return std::move(result_);
  }

  std::vector<int> ports;  // A port is appended when the graph needs one that is not listed.

 private:
  Value Link(NodeId marked, int piece) {
    const std::vector<int>& links = owner_.piece_ports_[piece].links;
    const auto position = std::ranges::find(links, owner_.links_[piece].at(marked)) - links.begin();
    result_.operands.push_back(first_kept_ + static_cast<int>(ports.size() + position));
    const Node& like = owner_.marked_flow_.ShapeOf(marked);
    return backward_.builder.Input(absl::StrCat("link", position), like.dtype, like.shape,
                                   IsStorage(like.op) ? like.index[0].strides : RowMajorStrides(like.shape));
  }

  std::optional<Value> KeptValue(NodeId id) {
    const Dataflow& flow = owner_.plain_flow_;
    // If the value of a whole store is kept with its alloc's strides, it can serve as the version too.
    if (const NodeId value = flow.IsWholeStore(id) ? owner_.plain_[id].args[1] : -1;
        std::ranges::binary_search(kept_, value) && places_.at(value).strides == flow.NaturalStrides(id))
      return plain_.Get(value, [this](NodeId each) { return KeptValue(each); });
    if (!std::ranges::binary_search(kept_, id)) return std::nullopt;
    const Kept& place = places_.at(id);
    const auto position = std::ranges::find(ports, place.port) - ports.begin();
    if (position == std::ssize(ports)) ports.push_back(place.port);
    result_.operands.push_back(first_kept_ + static_cast<int>(position));
    return backward_.builder.Input(absl::StrCat("saved", position), owner_.plain_[id].dtype, flow.ShapeOf(id).shape,
                                   place.strides);
  }

  const Differentiation& owner_;
  absl::Span<const NodeId> kept_;
  const KeptNodes& places_;
  BackwardBuilder backward_;
  Recomputer plain_;
  Recomputer marked_;
  Backward result_;
  int first_kept_ = 0;
};

Differentiation::Differentiation(Graph marked, const GradientRequest& request)
    : marked_(std::move(marked)),
      plain_(WithoutMarkers(marked_, request.inputs.size(), plain_ids_)),
      marked_flow_(marked_),
      plain_flow_(plain_),
      node_ports_(PortsOf(marked_flow_, request)),
      gradients_(marked_flow_, NodesOf(node_ports_, marked_, true, aliases()), NodesOf(node_ports_, marked_, false)),
      forward_(plain_) {
  Needs needs;
  std::vector<NodeId> needed;
  for (int piece = 0; piece < std::ssize(gradients_.pieces()); ++piece)
    std::ranges::copy(ToPlain(needs.emplace_back(FindNeeded(piece))), std::back_inserter(needed));
  const Loans loans = FindLoans(request);

  // A backward pass of higher order starts again from the inputs that eager saves, and from copies of the rest.
  const std::vector<bool> is_holdable = FindHoldable(request, needs, loans);
  const std::vector<NodeId> read = FindReadBySecondDerivative(needs, is_holdable);
  held_ = ChooseSaved(plain_flow_, read, Offer(is_holdable, nullptr), Recomputing::kWhereverPossible);
  is_repeated_ = FindUsed(plain_flow_, read, held_);
  held_places_ = std::exchange(places_, {});

  std::vector<bool> has_savers;
  for (const GradientRequest::Input& input : request.inputs) has_savers.push_back(!input.savers.empty());
  for (const GradientRequest::Output& output : request.outputs) has_savers.push_back(!output.savers.empty());
  const std::vector<bool> is_direct = FindDirectlyNeeded(plain_flow_, needed);
  std::vector<bool> at_hand = Offer(has_savers, &is_direct);
  for (NodeId id : held_) at_hand[id] = at_hand[id] || !held_places_.contains(id);
  do {
    saved_ = ChooseSaved(plain_flow_, needed, at_hand, Recomputing::kByCost);
  } while (RecallLoans(needs, loans, at_hand));

  std::vector<NodeId> fresh;
  std::ranges::copy_if(saved_, std::back_inserter(fresh), [&](NodeId id) { return !places_.contains(id); });
  std::ranges::copy_if(held_, std::back_inserter(fresh), [&](NodeId id) { return !held_places_.contains(id); });
  for (const auto& [id, place] : Save(fresh)) {
    places_.try_emplace(id, place);
    held_places_.try_emplace(id, place);
  }
  for (NodeId id : held_) held_ports_.push_back(held_places_.at(id).port);
  AssignPorts(request, needs, is_holdable);
}

bool Differentiation::IsAlias(NodeId marked) const {
  return marked_[marked].op == Op::kInput && std::ranges::count(aliases(), marked) != 0;
}

// Returns the marked nodes whose values the rules ask for, by building a throwaway backward graph.
std::vector<NodeId> Differentiation::FindNeeded(int piece) const {
  std::vector<NodeId> needed;
  Assembly assembly(*this, marked_.symbol_hints, false, {}, places_, {});
  const auto note = [&](NodeId id) { return assembly.Placeholder(marked_[needed.emplace_back(id)]); };
  assembly.Finish(piece, std::vector(gradients_.pieces()[piece].results.size(), Seed::kDense), note);
  return needed;
}

std::vector<NodeId> Differentiation::ToPlain(absl::Span<const NodeId> marked) const {
  std::vector<NodeId> plain;
  for (NodeId id : marked) plain.push_back(plain_ids_[id]);
  return plain;
}

// A backward pass that reaches a piece goes on to the pieces that it uses, so a piece inherits their loans.
Differentiation::Loans Differentiation::FindLoans(const GradientRequest& request) const {
  absl::flat_hash_map<NodeId, std::vector<size_t>> ports_saved_by;
  size_t port_count = 0;
  const auto note = [&](const auto& array) {
    for (NodeId saver : array.savers) ports_saved_by[saver].push_back(port_count);
    ++port_count;
  };
  std::ranges::for_each(request.inputs, note);
  std::ranges::for_each(request.outputs, note);
  Loans loans;
  absl::flat_hash_map<NodeId, size_t> makers;
  for (const Piece& piece : gradients_.pieces()) {
    std::vector<bool> may_be_lent(port_count);
    for (NodeId source : piece.sources) {
      if (const auto maker = makers.find(source); maker != makers.end())
        std::transform(may_be_lent.begin(), may_be_lent.end(), loans[maker->second].begin(), may_be_lent.begin(),
                       std::logical_or());
    }
    for (NodeId id : piece.nodes) {
      if (!ports_saved_by.contains(id)) continue;
      for (size_t port : ports_saved_by[id]) may_be_lent[port] = true;
    }
    for (NodeId result : piece.results) makers[result] = loans.size();
    loans.push_back(std::move(may_be_lent));
  }
  return loans;
}

// Returns, for each input, whether it may be held in place. Otherwise, what is needed of it is copied.
std::vector<bool> Differentiation::FindHoldable(const GradientRequest& request, const Needs& needs,
                                                const Loans& loans) const {
  std::vector<bool> is_holdable;
  for (const GradientRequest::Input& input : request.inputs) is_holdable.push_back(!input.savers.empty());
  for (size_t piece = 0; piece < needs.size(); ++piece) {
    const std::vector<bool> is_used = FindUsed(plain_flow_, ToPlain(needs[piece]), {});
    for (size_t i = 0; i < request.inputs.size(); ++i) {
      if (is_used[plain_.inputs[i]] && !loans[piece][i]) is_holdable[i] = false;
    }
  }
  return is_holdable;
}

// Returns, as plain nodes, the needed values and the values that their derivatives depend on.
std::vector<NodeId> Differentiation::FindReadBySecondDerivative(const Needs& needs,
                                                                const std::vector<bool>& is_holdable) const {
  std::vector<bool> matters(marked_.size());
  std::vector<NodeId> read;
  for (const std::vector<NodeId>& nodes : needs) std::ranges::copy(nodes, std::back_inserter(read));
  for (NodeId id : read) matters[id] = true;
  for (NodeId id = marked_.size() - 1; id >= 0; --id) {
    const Node& node = marked_[id];
    if (!matters[id] || !gradients_.Varies(id)) continue;
    for (NodeId operand : MarksResult(node) ? NodeIds{node.args[0]} : marked_flow_.OperandsOf(id))
      matters[operand] = true;
    std::ranges::copy(ReadByDerivative(marked_flow_, gradients_, id), std::back_inserter(read));
  }
  // An input that is held has no link, so it must be kept to supply its own history.
  for (size_t i = 0; i < is_holdable.size(); ++i) {
    if (const NodeId id = marked_.inputs[i]; is_holdable[i] && matters[id]) read.push_back(id);
  }
  return ToPlain(read);
}

// Marks the plain nodes that the chosen `ports` already hold, and records their places. If `is_direct` is given, only
// the nodes that it marks are considered.
std::vector<bool> Differentiation::Offer(const std::vector<bool>& ports, const std::vector<bool>* is_direct) {
  std::vector<bool> at_hand(plain_.size());
  const auto offer = [&](NodeId id, size_t port, Strides strides) {
    if (id < 0 || (is_direct != nullptr && !(*is_direct)[id]) || plain_flow_.IsOpaque(id)) return;
    at_hand[id] = true;
    places_.try_emplace(id, Kept{static_cast<int>(port), std::move(strides)});
  };
  const size_t input_count = plain_.inputs.size();
  for (size_t port = 0; port < input_count; ++port) {
    if (const NodeId id = plain_.inputs[port]; ports[port]) offer(id, port, plain_[id].index[0].strides);
  }
  for (size_t port = input_count; port < ports.size(); ++port) {
    const NodeId output = plain_.outputs[port - input_count];
    NodeId id = plain_[output].op == Op::kAlloc ? plain_flow_.LastVersion(output) : output;
    if (id >= 0 && plain_flow_.IsWholeStore(id)) id = plain_[id].args[1];
    if (ports[port]) offer(id, port, plain_.OutputStrides(output));
  }
  return at_hand;
}

// Removes from `at_hand` each array that a piece would use but may not borrow. Returns whether there was one.
bool Differentiation::RecallLoans(const Needs& needs, const Loans& loans, std::vector<bool>& at_hand) {
  bool has_recalled = false;
  for (size_t piece = 0; piece < needs.size(); ++piece) {
    const std::vector<bool> is_used = FindUsed(plain_flow_, ToPlain(needs[piece]), saved_);
    for (NodeId id : saved_) {
      if (!is_used[id] || !places_.contains(id) || loans[piece][places_[id].port]) continue;
      places_.erase(id);
      at_hand[id] = false;
      has_recalled = true;
    }
  }
  return has_recalled;
}

// Adds `nodes` to the outputs of the forward graph, and returns their places.
Differentiation::KeptNodes Differentiation::Save(absl::Span<const NodeId> nodes) {
  absl::flat_hash_map<NodeId, NodeId> homes;  // These allocs already hold a value or version.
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
  KeptNodes places;
  for (const auto& [id, made] : allocs) {
    const NodeId alloc = made >= 0 ? made : renumbering[homes.at(id)];
    places[id] = {static_cast<int>(forward_.inputs.size() + forward_.outputs.size()), forward_[alloc].index[0].strides};
    forward_.outputs.push_back(alloc);
  }
  RemoveDeadNodes(forward_);
  return places;
}

void Differentiation::AssignPorts(const GradientRequest& request, const Needs& needs,
                                  const std::vector<bool>& is_holdable) {
  const auto port_of = [&](NodeId id) {
    const auto [known, added] =
        node_ports_.try_emplace(id, forward_.inputs.size() + forward_.outputs.size() + hidden_.size());
    if (added) hidden_.push_back(&marked_flow_.ShapeOf(id));
    return known->second;
  };
  Links earlier;
  for (NodeId id : aliases()) earlier[id] = port_of(id);
  for (int i = 0; i < std::ssize(is_holdable); ++i) {
    if (!is_holdable[i]) earlier[marked_.inputs[i]] = i;
  }
  for (const Piece& piece : gradients_.pieces()) {
    Ports ports;
    std::ranges::transform(piece.results, std::back_inserter(ports.results), port_of);
    std::ranges::transform(piece.sources, std::back_inserter(ports.sources), port_of);
    Assembly assembly(*this, marked_.symbol_hints, false, saved_, places_, {});
    assembly.Finish(static_cast<int>(piece_ports_.size()), std::vector(piece.results.size(), Seed::kDense),
                    [&](NodeId id) { return assembly.Plain(id); });
    ports.saved = std::move(assembly.ports);

    Links candidates = earlier;
    for (NodeId id : piece.results) {
      if (const size_t output = port_of(id) - request.inputs.size(); output < request.outputs.size())
        LinkToOwnResult(id, port_of(id), request.outputs[output].savers, candidates);
    }
    for (const auto& [id, port] : links_.emplace_back(FindLinks(needs[piece_ports_.size()], candidates)))
      ports.links.push_back(port);
    std::ranges::sort(ports.links);
    ports.links.erase(std::ranges::unique(ports.links).begin(), ports.links.end());
    // An autograd node must save its own result to refer to it, or there would be a reference cycle.
    for (int port : ports.links) {
      if (std::ranges::count(ports.results, port) != 0 && std::ranges::count(ports.saved, port) == 0)
        ports.saved.push_back(port);
    }
    for (NodeId id : piece.results) {
      if (!marked_flow_.IsFromHold(id)) earlier[id] = port_of(id);
    }
    piece_ports_.push_back(std::move(ports));
  }
}

// An operator that saves its result, as `tanh` does, gets its second derivative through that result. Its rule refers to
// the nodes under the marker, so those become the candidates.
void Differentiation::LinkToOwnResult(NodeId result, int port, absl::Span<const NodeId> savers,
                                      Links& candidates) const {
  for (NodeId id : savers) {
    while (id <= result && marked_[id].op == Op::kDerive && plain_ids_[id] == plain_ids_[result]) {
      id = marked_[id].args[0];
      if (MarksResult(marked_[id]) || marked_[id].op == Op::kInput) break;
      candidates[id] = port;
    }
  }
}

// Returns the nearest `candidates` that the `needed` values are computed from.
Differentiation::Links Differentiation::FindLinks(std::vector<NodeId> needed, const Links& candidates) const {
  Links links;
  absl::flat_hash_set<NodeId> seen;
  while (!needed.empty()) {
    const NodeId id = needed.back();
    needed.pop_back();
    if (!gradients_.Varies(id) || !seen.insert(id).second) continue;
    if (const auto found = candidates.find(id); found != candidates.end()) {
      links.insert(*found);
    } else if (marked_[id].op == Op::kStore) {  // A version is computed again from all the values that were stored.
      for (NodeId store = id; store >= 0; store = marked_flow_.VersionBefore(store))
        needed.push_back(marked_[store].args[1]);
    } else if (MarksResult(marked_[id])) {
      needed.push_back(marked_[id].args[0]);
    } else {
      std::ranges::copy(marked_flow_.OperandsOf(id), std::back_inserter(needed));
    }
  }
  return links;
}

Backward Differentiation::BackwardOf(int piece, absl::Span<const Seed> seeds, SymbolValues symbols) const {
  Assembly assembly(*this, symbols, false, saved_, places_, piece_ports_[piece].saved);
  return assembly.Finish(piece, seeds, [&](NodeId id) { return assembly.Plain(id); });
}

Backward Differentiation::ReplayOf(int piece, absl::Span<const Seed> seeds, SymbolValues symbols) const {
  Assembly assembly(*this, symbols, true, saved_, places_, piece_ports_[piece].saved);
  return assembly.Finish(piece, seeds, [&](NodeId id) { return assembly.Plain(id); });
}

Backward Differentiation::DifferentiableReplayOf(int piece, absl::Span<const Seed> seeds, SymbolValues symbols) const {
  Assembly assembly(*this, symbols, true, held_, held_places_, held_ports_);
  return assembly.Finish(piece, seeds, [&](NodeId id) { return assembly.Differentiable(id, piece); });
}

}  // namespace suture
