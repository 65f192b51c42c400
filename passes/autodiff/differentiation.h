// Reverse-mode differentiation: splits a graph with markers into a forward graph that also saves what is needed, and
// backward graphs that are built on demand.
//
// Arrays are named by *slots*: the forward graph's inputs, then its outputs, then hidden ones, which hold no data and
// only carry gradients from one piece to another.
#pragma once

#include <vector>

#include "passes/autodiff/adjoint.h"
#include "passes/autodiff/pieces.h"

namespace suture {

struct GradientRequest {
  struct Input {
    bool needs_gradient = false;
    bool may_be_held = false;  // A later change to it can be detected.
    bool may_be_lent = false;  // Such a change may be an error, so the backward pass may use it where it lies.
  };
  struct Output {
    NodeId history = -1;  // If it needs a gradient: the value that it has, or its alloc.
    bool may_be_lent = false;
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
  std::vector<int> outputs;  // For each source, its output of the graph, or -1.
  std::vector<Workshop::Test> assumptions;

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
  // The slots that the whole forward pass can be repeated from.
  const std::vector<int>& held() const { return held_slots_; }

  // It keeps what the piece has saved.
  Backward BackwardOf(int piece, absl::Span<const Seed> seeds, SymbolValues symbols) const;
  // The same as a function of what is held, for another system to run and to differentiate again. Its only markers are
  // `detach` and a `derive` of two operands, and it has no control flow.
  Backward ReplayOf(int piece, absl::Span<const Seed> seeds, SymbolValues symbols) const;

 private:
  struct Kept {
    int slot;
    Strides strides;
  };
  using Places = absl::flat_hash_map<NodeId, Kept>;  // By plain node.
  class Assembly;

  std::vector<NodeId> FindNeeded() const;
  std::vector<NodeId> FindConstantOperands() const;
  std::vector<bool> FindAtHand(const GradientRequest& request, const std::vector<bool>* is_direct);
  Places Save(absl::Span<const NodeId> nodes);
  void AssignSlots();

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
  std::vector<int> held_slots_;
  std::vector<Slots> slots_;
  std::vector<const Node*> hidden_;
};

}  // namespace suture
