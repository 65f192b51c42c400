// A graph seen as values alone: each store makes a new *version* of its alloc, which loads and the next store read.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "ir/graph/builder.h"
#include "ir/graph/host.h"

namespace suture {

inline bool OnlyMoves(Op op) { return op == Op::kView || op == Op::kLoad || op == Op::kStore; }

// A `derive` of a value with itself changes no gradient. It marks the result of one of the library's operators.
inline bool MarksResult(const Node& node) { return node.op == Op::kDerive && node.args[0] == node.args[1]; }

using NodeIds = absl::InlinedVector<NodeId, 4>;

class Dataflow {
 public:
  explicit Dataflow(const Graph& graph);

  const Graph& graph() const { return graph_; }
  // What a load or store finds in memory: a store, an input, or -1 if nothing has been stored.
  NodeId VersionBefore(NodeId access) const { return before_[access]; }
  NodeId LastVersion(NodeId alloc) const { return before_[alloc]; }
  // The values and versions that a node is made from.
  NodeIds OperandsOf(NodeId id) const;
  // Whether it runs exactly once, with sizes that are known before the graph runs.
  bool IsSteady(NodeId id) const { return is_steady_[id]; }
  // Whether its operands do not settle it, as with a load of what a library or a loop has written.
  bool IsOpaque(NodeId id) const;
  // Whether it is the only store to its alloc, and gives each element its like in the value.
  bool IsWholeStore(NodeId id) const;
  // Whether it is computed from a `hold`, with no `derive` between.
  bool IsFromHold(NodeId id) const { return is_from_hold_[id]; }
  // The node that has the shape of a value, or of a version.
  const Node& ShapeOf(NodeId id) const { return graph_[graph_[id].op == Op::kStore ? graph_[id].args[0] : id]; }
  // Dense strides, in the order that the memory which it comes from has.
  Strides NaturalStrides(NodeId id) const;
  const Integers& GuessedStrides(NodeId id) const { return guessed_strides_[id]; }
  int64_t TypicalBytes(NodeId id) const;

 private:
  void FindSteadyNodes();
  Integers GuessStrides(NodeId id) const;

  const Graph& graph_;
  std::vector<NodeId> before_;
  std::vector<bool> is_steady_;
  std::vector<bool> is_from_hold_;
  std::vector<bool> has_unseen_writes_;  // Of a storage.
  std::vector<Integers> guessed_strides_;
};

// Computes nodes of one graph again in another.
class Recomputer {
 public:
  // `leaf` gives what is at hand: a value, or for a version, an input that is laid out as its storage.
  using Leaf = absl::FunctionRef<std::optional<Value>(NodeId)>;
  // `amend` gives what is to take the place of a node that has just been computed from its operands.
  using Amend = absl::FunctionRef<Value(NodeId, Value)>;

  Recomputer(const Dataflow& flow, Builder& builder) : flow_(flow), builder_(builder), made_(flow.graph().size(), -1) {}

  // A `hold` is dropped. So is a `derive` whose surrogate has one, since that is right only to the first order.
  Value Get(NodeId id, Leaf leaf, std::optional<Amend> amend = std::nullopt);

 private:
  NodeIds Needs(NodeId id) const;
  Value Make(NodeId id, const NodeIds& needs);

  const Dataflow& flow_;
  Builder& builder_;
  std::vector<NodeId> made_;
};

}  // namespace suture
