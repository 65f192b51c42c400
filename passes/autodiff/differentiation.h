// Reverse-mode differentiation splits a graph into a forward graph, which also saves the values that the derivatives
// need, and backward graphs, which are built on demand.
//
//   graph(%x) {              forward(%x) {          backward(%g, %y) {
//     %y = exp %x     =>       %y = exp %x            %dx = mul %g, %y
//     return %y                return %y              return %dx
//   }                        }                      }
//
// The *marked* graph is the one given, with its `detach`, `hold` and `derive` markers, and the *plain* graph is the
// same without them. Each piece (see pieces.h) gets its own backward graph.
//
// Arrays are numbered by *ports*: first the forward graph's inputs, then its outputs, then hidden ports, which hold no
// data and only carry gradients from one piece to another.
//
// The last inputs of the marked graph may be *aliases*, which the request does not list. An alias occurs only in
// surrogates, where it collects the gradient of some of the uses of an array. The aliases are the first hidden ports.
#pragma once

#include <vector>

#include "passes/autodiff/adjoint.h"
#include "passes/autodiff/pieces.h"

namespace suture {

// The *savers* of an array are the nodes for whose gradients eager autograd would save it. The program may overwrite
// the array unless its backward pass reaches one of them. Only in that case may the array be *lent*: the backward graph
// reads it in place, without a copy.
struct GradientRequest {
  struct Input {
    bool needs_gradient = false;
    std::vector<NodeId> savers;
  };
  struct Output {
    NodeId history = -1;  // If the output needs a gradient, this is the node that holds its value, or its alloc.
    std::vector<NodeId> savers;
  };
  std::vector<Input> inputs;
  std::vector<Output> outputs;
};

// A seed describes the incoming gradient of a result: it is absent, a full array, or one number for all elements.
enum class Seed : uint8_t { kNone, kDense, kUniform };

struct Backward {
  Graph graph;
  // Each input of the graph has an index here, into the gradients of the results followed by the arrays that are kept.
  std::vector<int> operands;
  // Each source has the index of its gradient among the graph's outputs, or -1. In a replay, the gradients of the inner
  // operators follow.
  std::vector<int> outputs;
  std::vector<BackwardBuilder::Test> assumptions;

  // Returns whether the assumptions that the graph was built under hold for these sizes.
  bool Serves(SymbolValues symbols) const;
};

// Replaces each marker by its first operand. Returns whether there were any.
bool DropMarkers(Graph& graph);

class Differentiation {
 public:
  struct Ports {
    std::vector<int> results;
    std::vector<int> sources;
    std::vector<int> saved;
    // *Links* join a second derivative of this piece to the rest of autograd's graph. They are results, aliases, and
    // inputs that are not held.
    std::vector<int> links;
  };

  // Throws std::logic_error if a gradient would have to pass through a node that has no rule.
  Differentiation(Graph marked, const GradientRequest& request);
  Differentiation(const Differentiation&) = delete;
  Differentiation& operator=(const Differentiation&) = delete;

  // The forward graph returns the outputs of the marked graph, and then the saved arrays.
  const Graph& forward() const { return forward_; }
  size_t visible_output_count() const { return marked_.outputs.size(); }
  // The pieces are in topological order.
  const std::vector<Ports>& pieces() const { return piece_ports_; }
  // Returns the nodes that give the hidden ports their dtypes and shapes.
  const std::vector<const Node*>& hidden() const { return hidden_; }
  // The *held* ports are enough for a second derivative to recompute what it needs of the forward pass.
  const std::vector<int>& held() const { return held_ports_; }

  // The arrays that are kept for this graph are the piece's `saved` ports.
  Backward BackwardOf(int piece, absl::Span<const Seed> seeds, SymbolValues symbols) const;
  // A *replay* is a backward graph for another system to run, so it has no control flow. It returns the gradients of
  // the sources, and then those of the operators inside the piece.
  Backward ReplayOf(int piece, absl::Span<const Seed> seeds, SymbolValues symbols) const;
  // This replay can be differentiated again. The arrays that are kept for it are the held ports and then the links,
  // whose data it does not read. Its only markers are `detach` and a `derive` of two operands.
  Backward DifferentiableReplayOf(int piece, absl::Span<const Seed> seeds, SymbolValues symbols) const;

 private:
  struct Kept {
    int port;
    Strides strides;
  };
  using KeptNodes = absl::flat_hash_map<NodeId, Kept>;  // This says where each plain node is kept.
  using Links = absl::flat_hash_map<NodeId, int>;  // This gives the port from which a marked node takes its history.
  using Needs = std::vector<std::vector<NodeId>>;  // These are the marked nodes whose values each piece needs.
  using Loans = std::vector<std::vector<bool>>;    // This says, for each piece, whether each port may be lent to it.
  class Assembly;

  absl::Span<const NodeId> aliases() const { return absl::MakeConstSpan(marked_.inputs).subspan(plain_.inputs.size()); }
  bool IsAlias(NodeId marked) const;
  std::vector<NodeId> FindNeeded(int piece) const;
  std::vector<NodeId> ToPlain(absl::Span<const NodeId> marked) const;
  Loans FindLoans(const GradientRequest& request) const;
  std::vector<bool> FindHoldable(const GradientRequest& request, const Needs& needs, const Loans& loans) const;
  std::vector<NodeId> FindReadBySecondDerivative(const Needs& needs, const std::vector<bool>& is_holdable) const;
  std::vector<bool> Offer(const std::vector<bool>& ports, const std::vector<bool>* is_direct);
  bool RecallLoans(const Needs& needs, const Loans& loans, std::vector<bool>& at_hand);
  KeptNodes Save(absl::Span<const NodeId> nodes);
  void AssignPorts(const GradientRequest& request, const Needs& needs, const std::vector<bool>& is_holdable);
  void LinkToOwnResult(NodeId result, int port, absl::Span<const NodeId> savers, Links& candidates) const;
  Links FindLinks(std::vector<NodeId> needed, const Links& candidates) const;

  const Graph marked_;
  std::vector<NodeId> plain_ids_;
  const Graph plain_;
  const Dataflow marked_flow_;
  const Dataflow plain_flow_;
  absl::flat_hash_map<NodeId, int> node_ports_;  // This gives the ports of marked nodes.
  const GradientFlow gradients_;

  Graph forward_;
  std::vector<NodeId> saved_;  // These are plain nodes, in ascending order.
  KeptNodes places_;
  std::vector<NodeId> held_;  // These are plain nodes, in ascending order.
  KeptNodes held_places_;
  std::vector<bool> is_repeated_;  // This says for each plain node whether a second derivative gets its true value.
  std::vector<int> held_ports_;
  std::vector<Ports> piece_ports_;
  std::vector<Links> links_;  // Each piece has one entry.
  std::vector<const Node*> hidden_;
};

}  // namespace suture
