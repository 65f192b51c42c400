// Finds the nodes that gradients flow through, and partitions them into *pieces*. Each piece becomes one node of
// PyTorch's autograd.
//
// All nodes of a piece lead to the same outputs, and an output ends its piece. So one output can be differentiated with
// respect to another, and independent outputs can have separate backward passes. A long chain of layers is also cut
// into *segments*, so that autograd frees what each has saved, and passes on its gradients, as it goes.
#pragma once

#include <vector>

#include "passes/autodiff/dataflow.h"

namespace suture {

struct Piece {
  std::vector<NodeId> nodes;    // These are in the graph's order.
  std::vector<NodeId> results;  // The results are the nodes that are outputs, or that later pieces use.
  std::vector<NodeId> sources;  // The sources are the inputs and the earlier pieces' results that it uses.
};

class GradientFlow {
 public:
  GradientFlow(const Dataflow& flow, absl::Span<const NodeId> inputs, absl::Span<const NodeId> outputs);

  // A node is *active* if a gradient that reaches it flows on to an input.
  bool IsActive(NodeId id) const { return is_active_[id]; }
  // A node *varies* if a derivative of any order may flow from it to an input, even through a `hold`.
  bool Varies(NodeId id) const { return varies_[id]; }
  // Returns the active operands that the node passes its gradient to.
  NodeIds SourcesOf(NodeId id) const;
  // The pieces are in topological order.
  const std::vector<Piece>& pieces() const { return pieces_; }

 private:
  NodeIds DifferentiableOperands(NodeId id) const;
  // Returns, for each node, the outputs that it reaches without passing through another, as an index into `sets`, or -1
  // if there are none.
  std::vector<int> FindReachedOutputs(absl::Span<const NodeId> outputs, std::vector<std::vector<NodeId>>& sets) const;
  std::vector<int> FindSegments(const std::vector<NodeId>& nodes) const;
  void Cut(absl::Span<const NodeId> outputs);

  const Dataflow& flow_;
  const Graph& graph_;
  std::vector<bool> is_active_;
  std::vector<bool> varies_;
  std::vector<Piece> pieces_;
};

}  // namespace suture
