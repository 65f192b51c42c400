// Views a graph as pure dataflow, as in memory SSA: each store defines a new *version* of its alloc, which later loads
// and the next store use. A version has the id of its store.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "ir/graph/builder.h"
#include "ir/graph/host.h"

namespace suture {

inline bool OnlyMoves(Op op) { return op == Op::kView || op == Op::kLoad || op == Op::kStore; }

// A `derive` of a value with itself changes no gradient. It only marks the result of one of the library's operators.
inline bool MarksResult(const Node& node) { return node.op == Op::kDerive && node.args[0] == node.args[1]; }

using NodeIds = absl::InlinedVector<NodeId, 4>;

class Dataflow {
 public:
  explicit Dataflow(const Graph& graph);

  const Graph& graph() const { return graph_; }
  // Returns the version that a load or store finds in memory: a store, an input, or -1 if nothing has been stored.
  NodeId VersionBefore(NodeId access) const { return before_[access]; }
  NodeId LastVersion(NodeId alloc) const { return before_[alloc]; }
  // Returns the values and versions that a node uses.
  NodeIds OperandsOf(NodeId id) const;
  // A node is *steady* if it runs exactly once, with sizes that are known before the graph runs.
  bool IsSteady(NodeId id) const { return is_steady_[id]; }
  // A node is *opaque* if it cannot be recomputed from its operands, such as a load of what a library call or a loop
  // has written.
  bool IsOpaque(NodeId id) const;
  // Returns whether the node is the only store to its alloc, and writes all of it in the alloc's own layout.
  bool IsWholeStore(NodeId id) const;
  // Returns whether the node is computed from a `hold`, with no `derive` in between.
  bool IsFromHold(NodeId id) const { return is_from_hold_[id]; }
  // Returns the node that gives a value or version its shape. For a version, that is the alloc.
  const Node& ShapeOf(NodeId id) const { return graph_[graph_[id].op == Op::kStore ? graph_[id].args[0] : id]; }
  // Returns dense strides, with the axes in the same order as in the memory that the node is computed from.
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
  std::vector<bool> has_unseen_writes_;  // This marks the storages that are written in ways that versions do not track.
  std::vector<Integers> guessed_strides_;
};

// A recomputer rematerialises nodes of one graph in another.
class Recomputer {
 public:
  // `leaf` returns a node that is already available: a value, or for a version, an input laid out as its storage.
  using Leaf = absl::FunctionRef<std::optional<Value>(NodeId)>;
  // `amend` is given each node that has just been recomputed, and returns the value to use in its place.
  using Amend = absl::FunctionRef<Value(NodeId, Value)>;

  Recomputer(const Dataflow& flow, Builder& builder) : flow_(flow), builder_(builder), made_(flow.graph().size(), -1) {}

  // Drops every `hold`. It also drops a `derive` whose surrogate has one, since that is correct only to first order.
  Value Get(NodeId id, Leaf leaf, std::optional<Amend> amend = std::nullopt);

 private:
  NodeIds Needs(NodeId id) const;
  Value Make(NodeId id, const NodeIds& needs);

  const Dataflow& flow_;
  Builder& builder_;
  std::vector<NodeId> made_;
};

}  // namespace suture
