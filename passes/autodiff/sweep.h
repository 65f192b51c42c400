// Builds the backward graph of one piece, by visiting its nodes in reverse.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "passes/autodiff/adjoint.h"
#include "passes/autodiff/pieces.h"

namespace suture {

class ReverseSweep {
 public:
  // This returns the value that a node had in the forward pass.
  using Primal = absl::FunctionRef<Value(NodeId)>;

  ReverseSweep(const Dataflow& flow, const GradientFlow& gradients, const Piece& piece, BackwardBuilder& backward,
               Primal primal);

  // `gradient` is an input with the result's natural strides, or has rank 0 and stands for all elements.
  void Seed(NodeId result, Value gradient);
  // Returns, for each source, an alloc that holds its gradient in its natural strides, or nullopt if no gradient
  // reaches it.
  std::vector<std::optional<Value>> Run();
  // After Run, returns the gradients of the operators' results, which eager autograd would have passed between nodes.
  const std::vector<Value>& inner_gradients() const { return inner_gradients_; }

 private:
  class NodeContext;

  // Creates the adjoint on first use, so that the node has a gradient from then on, if only zero.
  Adjoint& AdjointOf(NodeId id);
  void Visit(NodeId id, Adjoint& own);
  void ThroughStore(NodeId id, Adjoint& own);

  const Dataflow& flow_;
  const Graph& graph_;
  const GradientFlow& gradients_;
  const Piece& piece_;
  BackwardBuilder& backward_;
  Primal primal_;
  absl::node_hash_map<NodeId, Adjoint> adjoints_;
  absl::flat_hash_set<NodeId> loaded_inputs_;
  std::vector<Value> inner_gradients_;
};

}  // namespace suture
