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
  // Gives the value that a node had in the forward pass.
  using Primal = absl::FunctionRef<Value(NodeId)>;

  ReverseSweep(const Dataflow& flow, const GradientFlow& gradients, const Piece& piece, BackwardBuilder& backward,
               Primal primal);

  // `gradient` is an input with the result's natural strides, or else has rank 0 and stands for all elements.
  void Seed(NodeId result, Value gradient);
  // For each source, an alloc with its gradient in its natural strides, unless no gradient reaches it.
  std::vector<std::optional<Value>> Run();
  // After Run, these are the gradients of the operators' results, which eager autograd would have passed between nodes.
  const std::vector<Value>& inner_gradients() const { return inner_gradients_; }

 private:
  class LocalOfNode;

  // Asking for it makes it defined, if only as zero.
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
