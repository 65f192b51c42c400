// Reverse-mode differentiation: splits a graph with markers into a forward graph that also saves what is needed, and
// backward graphs that are built on demand.
//
// Arrays are named by *slots*: the forward graph's inputs, then its outputs, then hidden ones, which hold no data and
// only carry gradients from one piece to another.
//
// The marked graph may end its inputs with *aliases*, which the request does not list. An alias occurs only in
// surrogates, where it collects the gradient of some of the uses of an array. The aliases are the first hidden slots.
#pragma once

#include <vector>

#include "passes/autodiff/adjoint.h"
#include "passes/autodiff/pieces.h"

namespace suture {

// The *savers* of an array are the nodes for whose gradients eager autograd would save it. The program is free to
// overwrite the array unless its backward pass comes to one of them. Only then may the array be *lent*: used where it
// lies.
struct GradientRequest {
  struct Input {
    bool needs_gradient = false;
    std::vector<NodeId> savers;
  };
  struct Output {
    NodeId history = -1;  // If it needs a gradient: the value that it has, or its alloc.
    std::vector<NodeId> savers;
  };
  std::vector<Input> inputs;
  std::vector<Output> outputs;
};

// What is known of a result's gradient.
enum class Seed : uint8_t { kNone, kDense, kUniform };

struct Backward {
  Graph graph;
  // For each input of the graph: a position among the gradients of the results, followed by the arrays that are kept.
  std::vector<int> operands;
  std::vector<int> outputs;  // For each source, its output of the graph, or -1. A replay has inner gradients too.
  std::vector<BackwardBuilder::Test> assumptions;

  bool Serves(SymbolValues symbols) const;
};

// Gives each marker's users its operand instead. True if there were any.
bool DropMarkers(Graph& graph);

class Differentiation {
 public:
  struct Slots {
    std::vector<int> results;
    std::vector<int> sources;
    std::vector<int> saved;
    // A second derivative of this piece passes through these: results, aliases, and inputs that are not held.
    std::vector<int> links;
  };

  // Throws std::logic_error if a gradient would have to pass through something that has no rule.
  Differentiation(Graph marked, const GradientRequest& request);
  Differentiation(const Differentiation&) = delete;
  Differentiation& operator=(const Differentiation&) = delete;

  // Its outputs are those of the marked graph, and then what is saved.
  const Graph& forward() const { return forward_; }
  size_t visible_output_count() const { return marked_.outputs.size(); }
  // Each comes after those that it uses.
  const std::vector<Slots>& pieces() const { return slots_; }
  // The nodes that have the dtypes and shapes of the hidden slots.
  const std::vector<const Node*>& hidden() const { return hidden_; }
  // These slots have enough for a second derivative to repeat what it needs of the forward pass.
  const std::vector<int>& held() const { return held_slots_; }

  // It keeps what the piece has saved.
  Backward BackwardOf(int piece, absl::Span<const Seed> seeds, SymbolValues symbols) const;
  // A *replay* is the same graph for another system to run, so it has no control flow. After the gradients of the
  // sources, it gives those of the operators inside the piece.
  Backward ReplayOf(int piece, absl::Span<const Seed> seeds, SymbolValues symbols) const;
  // This replay can be differentiated again. It keeps what is held and then the links, whose data it does not use. Its
  // only markers are `detach` and a `derive` of two operands.
  Backward DifferentiableReplayOf(int piece, absl::Span<const Seed> seeds, SymbolValues symbols) const;

 private:
  struct Kept {
    int slot;
    Strides strides;
  };
  using Places = absl::flat_hash_map<NodeId, Kept>;  // By plain node.
  using Links = absl::flat_hash_map<NodeId, int>;    // The slots that marked nodes take their history from.
  using Needs = std::vector<std::vector<NodeId>>;    // These are the marked nodes whose values each piece needs.
  using Loans = std::vector<std::vector<bool>>;      // This says for each piece whether each slot may be lent to it.
  class Assembly;

  absl::Span<const NodeId> aliases() const { return absl::MakeConstSpan(marked_.inputs).subspan(plain_.inputs.size()); }
  bool IsAlias(NodeId marked) const;
  std::vector<NodeId> FindNeeded(int piece) const;
  std::vector<NodeId> ToPlain(absl::Span<const NodeId> marked) const;
  Loans FindLoans(const GradientRequest& request) const;
  std::vector<bool> FindHoldable(const GradientRequest& request, const Needs& needs, const Loans& loans) const;
  std::vector<NodeId> FindReadBySecondDerivative(const Needs& needs, const std::vector<bool>& is_holdable) const;
  std::vector<bool> Offer(const std::vector<bool>& slots, const std::vector<bool>* is_direct);
  bool RecallLoans(const Needs& needs, const Loans& loans, std::vector<bool>& at_hand);
  Places Save(absl::Span<const NodeId> nodes);
  void AssignSlots(const GradientRequest& request, const Needs& needs, const std::vector<bool>& is_holdable);
  void LinkToOwnResult(NodeId result, int slot, absl::Span<const NodeId> savers, Links& candidates) const;
  Links FindLinks(std::vector<NodeId> needed, const Links& candidates) const;

  const Graph marked_;
  std::vector<NodeId> plain_ids_;
  const Graph plain_;
  const Dataflow marked_flow_;
  const Dataflow plain_flow_;
  absl::flat_hash_map<NodeId, int> ports_;  // The slots of marked nodes.
  const GradientFlow gradients_;

  Graph forward_;
  std::vector<NodeId> saved_;  // Plain nodes, ascending.
  Places places_;
  std::vector<NodeId> held_;  // Likewise.
  Places held_places_;
  std::vector<bool> is_repeated_;  // This says for each plain node whether a second derivative gets its true value.
  std::vector<int> held_slots_;
  std::vector<Slots> slots_;
  std::vector<Links> links_;  // Of each piece.
  std::vector<const Node*> hidden_;
};

}  // namespace suture
