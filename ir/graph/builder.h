// Appends nodes to a graph, folding constants, merging views and reusing equal nodes as it goes.
//
// Nothing is promoted or broadcast implicitly, except that an operand of rank 0 combines with any shape. An ill-typed
// node is a bug in the caller, and throws std::logic_error.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/graph/graph.h"

namespace suture {

class Builder;

// A value is a handle to a node. It carries the builder, so that operators on it can append new nodes.
class Value {
 public:
  Value(Builder& builder, NodeId id) : builder_(&builder), id_(id) {}

  NodeId id() const { return id_; }
  Builder& builder() const { return *builder_; }
  const Node& node() const;  // The reference is valid until the next node is added.
  DType dtype() const { return node().dtype; }
  Shape shape() const { return node().shape; }
  int rank() const { return node().rank(); }
  // Returns the constant that every element equals, if there is one.
  std::optional<Scalar> AsConstant() const;

 private:
  Builder* builder_;
  NodeId id_;
};

class Builder {
 public:
  Builder() = default;
  // Returns a builder with no nodes, but with the symbols, callees, files and aliasing of `like`.
  static Builder Like(const Graph& like);

  Graph& graph() { return graph_; }
  const Graph& graph() const { return graph_; }
  void set_position(SourcePosition position) { position_ = position; }

  Value Input(std::string name, DType dtype, Shape shape, Strides strides);
  Value Alloc(DType dtype, Shape shape, Strides strides);
  Value Constant(DType dtype, Scalar value);
  Value Index(Shape shape, Affine index);  // The result is i64. With rank 0, this turns a size into a value.

  // Infers the dtype and shape from ops.def and the operands, so `node` needs them only where they cannot be inferred.
  Value Add(Node node);

  int NewLabel() { return label_count_++; }
  // Adds a `label`, `loop` or `jump`.
  Value Control(Op op, int label) { return Add({.op = op, .number = label}); }
  // Erases the effects among the nodes [first, end), which leaves the whole range dead.
  void Discard(NodeId first, NodeId end);
  bool has_discarded() const { return has_discarded_; }

 private:
  std::optional<Value> Fold(const Node& node);
  std::optional<Value> FoldView(const Node& node);
  std::optional<Value> FoldReduction(const Node& node);
  std::optional<Value> FoldPart(const Node& node);
  std::optional<Value> FoldElementwise(const Node& node);

  Graph graph_;
  SourcePosition position_;
  absl::flat_hash_map<size_t, absl::InlinedVector<NodeId, 1>> nodes_by_hash_;
  NodeId last_store_ = -1;
  int label_count_ = 0;
  bool has_discarded_ = false;
};

Value Apply(Op op, std::initializer_list<Value> operands);
Value Cast(Value x, DType dtype);
inline Value Widen(Value x) { return Cast(x, ComputeType(x.dtype())); }
Value Bitcast(Value x, DType dtype);
Value View(Value x, Shape shape, IndexMap map);
Value Broadcast(Value x, const Shape& shape);
Value Reduce(Op op, Value x, Axes axes);
Value Scan(Op op, Value x, int axis);
// Broadcasts the result of a reduction back to `shape`, along the `axes` that it dropped.
Value Unreduce(Value reduced, const Shape& shape, const Axes& axes);
Value Load(Value storage, Shape shape, Affine address);
void Store(Value storage, Affine address, Value x);
void Reserve(Value growable, Value count);
void Check(Value condition);
// The indices must all have the same shape, or rank 0.
Value Gather(Value source, absl::Span<const Value> indices);
void JumpUnless(Value condition, int label);
void BindSymbol(Value value, int symbol);

// Returns a constant with the dtype of `x`.
Value Like(Value x, double value);

inline Value Select(Value condition, Value yes, Value no) { return Apply(Op::kSelect, {condition, yes, no}); }
inline Value Complex(Value real, Value imag) { return Apply(Op::kComplex, {real, imag}); }
inline Value Detach(Value x) { return Apply(Op::kDetach, {x}); }
inline Value Hold(Value x) { return Apply(Op::kHold, {x}); }
// Returns `x`, but with the derivative of `surrogate`. The surrogate need not equal `x`, and is never computed.
inline Value Derive(Value x, Value surrogate) { return Apply(Op::kDerive, {x, Broadcast(surrogate, x.shape())}); }
// Real and Imag also accept real dtypes.
inline Value Real(Value x) { return IsComplex(x.dtype()) ? Apply(Op::kReal, {x}) : x; }
inline Value Imag(Value x) { return IsComplex(x.dtype()) ? Apply(Op::kImag, {x}) : Broadcast(Like(x, 0), x.shape()); }
inline Value operator-(Value x) { return Apply(Op::kNeg, {x}); }
inline Value operator~(Value x) { return Apply(Op::kNot, {x}); }

#define SUTURE_BINARY_OPERATOR(symbol, op, first, second)                               \
  inline Value operator symbol(Value a, Value b) { return Apply(op, {first, second}); } \
  inline Value operator symbol(Value a, double b) { return a symbol Like(a, b); }       \
  inline Value operator symbol(double a, Value b) { return Like(b, a) symbol b; }
SUTURE_BINARY_OPERATOR(+, Op::kAdd, a, b)
SUTURE_BINARY_OPERATOR(-, Op::kSub, a, b)
SUTURE_BINARY_OPERATOR(*, Op::kMul, a, b)
SUTURE_BINARY_OPERATOR(/, Op::kDiv, a, b)
SUTURE_BINARY_OPERATOR(&, Op::kAnd, a, b)
SUTURE_BINARY_OPERATOR(|, Op::kOr, a, b)
SUTURE_BINARY_OPERATOR(^, Op::kXor, a, b)
SUTURE_BINARY_OPERATOR(==, Op::kEqual, a, b)
SUTURE_BINARY_OPERATOR(!=, Op::kNotEqual, a, b)
SUTURE_BINARY_OPERATOR(<, Op::kLess, a, b)
SUTURE_BINARY_OPERATOR(<=, Op::kLessEqual, a, b)
SUTURE_BINARY_OPERATOR(>, Op::kLess, b, a)
SUTURE_BINARY_OPERATOR(>=, Op::kLessEqual, b, a)
#undef SUTURE_BINARY_OPERATOR

}  // namespace suture
