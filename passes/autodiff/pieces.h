// Finds where gradients flow in a graph, and cuts that into pieces, each of which becomes one node of autograd.
//
// All nodes of a piece lead to the same outputs, and an output ends its piece. So an output can be differentiated by
// another, and independent ones can be by separate backward passes. A long run of layers is cut as well, so that
// autograd frees what each has saved, and hands on its gradients, as it goes.
#pragma once

#include <vector>

#include "passes/autodiff/dataflow.h"

namespace suture {

struct Piece {
  std::vector<NodeId> nodes;    // In the graph's order.
  std::vector<NodeId> results;  // Those of them that are outputs, or that later pieces use.
  std::vector<NodeId> sources;  // The inputs, and results of earlier pieces, that it uses.
};

class GradientFlow {
 public:
  GradientFlow(const Dataflow& flow, absl::Span<const NodeId> inputs, absl::Span<const NodeId> outputs);

  // Whether a gradient that reaches it goes on to an input.
  bool IsActive(NodeId id) const { return is_active_[id]; }
  // Whether one of a higher order may.
  bool Varies(NodeId id) const { return varies_[id]; }
  // The active operands that it passes its gradient to.
  NodeIds SourcesOf(NodeId id) const;
  // Each comes after those that it uses.
  const std::vector<Piece>& pieces() const { return pieces_; }

 private:
  NodeIds DifferentiableOperands(NodeId id) const;
  // For each node, the outputs that it leads to without passing another, as a position in `sets`; or -1 for none.
  std::vector<int> FindReach(absl::Span<const NodeId> outputs, std::vector<std::vector<NodeId>>& sets) const;
  std::vector<int> FindStages(const std::vector<NodeId>& nodes) const;
  void Cut(absl::Span<const NodeId> outputs);

  const Dataflow& flow_;
  const Graph& graph_;
  std::vector<bool> is_active_;
  std::vector<bool> varies_;
  std::vector<Piece> pieces_;
};

}  // namespace suture
