#include "ir/graph/builder.h"

#include <algorithm>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "absl/hash/hash.h"
#include "ir/graph/expand.h"
#include "ir/graph/scalar_ops.h"
#include "ir/graph/strict.h"
#include "ir/graph/verifier.h"

namespace suture {
namespace {

auto Contents(const Node& node) {
  return std::tie(node.op, node.dtype, node.shape, node.args, node.index, node.axes, node.exit, node.may_wait,
                  node.watch.table, node.watch.row, node.is_strict);
}

}  // namespace

const Node& Value::node() const { return builder_->graph()[id_]; }

std::optional<Scalar> Value::AsConstant() const {
  const Node& source = node().op == Op::kView ? builder_->graph()[node().args[0]] : node();
  return source.op == Op::kConstant ? std::optional(source.constant) : std::nullopt;
}

Builder Builder::Like(const Graph& like) {
  Builder builder;
  builder.graph_ = {.inputs_may_alias = like.inputs_may_alias,
                    .callees = like.callees,
                    .symbol_names = like.symbol_names,
                    .symbol_hints = like.symbol_hints,
                    .symbol_ranges = like.symbol_ranges,
                    .files = like.files};
  return builder;
}

Value Builder::Input(std::string name, DType dtype, Shape shape, Strides strides) {
  const Value input =
      Add({.op = Op::kInput, .dtype = dtype, .shape = std::move(shape), .index = {{std::move(strides)}}});
  graph_.inputs.push_back(input.id());
  graph_.input_names.push_back(std::move(name));
  return input;
}

Value Builder::Alloc(DType dtype, Shape shape, Strides strides) {
  return Add({.op = Op::kAlloc, .dtype = dtype, .shape = std::move(shape), .index = {{std::move(strides)}}});
}

Value Builder::Constant(DType dtype, Scalar value) {
  return Add({.op = Op::kConstant, .dtype = dtype, .constant = value});
}

Value Builder::Index(Shape shape, Affine index) {
  return Add({.op = Op::kIndex, .dtype = DType::kI64, .shape = std::move(shape), .index = {std::move(index)}});
}

Value Builder::Add(Node node) {
  if (const absl::Status status = InferType(graph_, node); !status.ok()) {
    throw std::logic_error(std::string(status.message()));
  }
  if (!node.args.empty() && !IsPrimitive(node.op, graph_[node.args.back()].dtype, node.dtype))
    return Expand(*this, node);
  if (!IsStorage(node.op)) {
    for (Affine& index : node.index) index = Normalize(std::move(index), node.shape);
  }
  if (const std::optional<Value> folded = Fold(node)) return *folded;

  if (node.op == Op::kStore || node.op == Op::kSwap || node.op == Op::kCall) last_store_ = graph_.size();
  if (IsLabel(node.op)) nodes_by_hash_.clear();  // Earlier nodes need not dominate the code after a label.
  // A `derive` is never reused, since autograd sees two tensors even if two operations have equal results.
  if (!IsStorage(node.op) && node.op != Op::kDerive && (!IsEffect(node.op) || node.op == Op::kCheck)) {
    auto& candidates = nodes_by_hash_[absl::HashOf(Contents(node), node.constant.as_int())];
    for (NodeId id : candidates) {
      const bool stale = node.op == Op::kLoad && id < last_store_;
      if (!stale && Contents(graph_[id]) == Contents(node) && graph_[id].constant == node.constant) return {*this, id};
    }
    if (node.op == Op::kLoad) candidates.clear();
    candidates.push_back(graph_.size());
  }
  node.position = position_;
  graph_.nodes.push_back(std::move(node));
  return {*this, graph_.size() - 1};
}

void Builder::Discard(NodeId first, NodeId end) {
  for (NodeId id = first; id < end; ++id) {
    if (IsEffect(graph_[id].op)) graph_.nodes[id] = {.op = Op::kConstant};
  }
  nodes_by_hash_.clear();
  has_discarded_ = true;
}

std::optional<Value> Builder::Fold(const Node& node) {
  if (node.op == Op::kView) return FoldView(node);
  if (IsReduction(node.op)) return FoldReduction(node);
  if (IsScan(node.op) && (node.shape[node.axes[0]] == 1 || ElementCount(node.shape) == 0))
    return Value(*this, node.args[0]);
  if (node.op == Op::kReal || node.op == Op::kImag) return FoldPart(node);
  if (IsElementwise(node.op)) return FoldElementwise(node);
  if (node.op == Op::kIndex && node.shape.empty() && node.index[0].offset.is_constant()) {
    return Constant(DType::kI64, Scalar::FromInt(DType::kI64, node.index[0].offset.constant()));
  }
  return std::nullopt;
}

std::optional<Value> Builder::FoldView(const Node& node) {
  const Node& source = graph_[node.args[0]];
  if (IsIdentity(node.index, source.shape, node.shape)) return Value(*this, node.args[0]);
  if (source.op != Op::kView) return std::nullopt;
  return View({*this, source.args[0]}, node.shape, Compose(source.index, node.index, node.rank()));
}

// Folds a reduction over zero elements or one, so that every reduction in a graph combines at least two.
std::optional<Value> Builder::FoldReduction(const Node& node) {
  const Value source(*this, node.args[0]);
  const Shape shape = source.shape();
  Shape reduced;
  for (int axis : node.axes) reduced.push_back(shape[axis]);
  const SymInt count = ElementCount(reduced);
  if (count != 0 && count != 1) return std::nullopt;
  const Value identity = Constant(node.dtype, Identity(node.op, node.dtype));
  if (count == 0) return Broadcast(identity, node.shape);
  Axes kept;
  int next = 0;
  for (int axis : AllAxes(source.rank())) kept.push_back(std::ranges::count(node.axes, axis) != 0 ? -1 : next++);
  // The element is still combined with the identity, since a sum turns -0.0 into 0.0.
  return Apply(Combiner(node.op), {identity, View(source, node.shape, MapAxes(kept, node.rank()))});
}

// Folds `real` or `imag` of a `complex`. A chain of complex operations thus becomes a chain of real ones, which splits
// its operands once at the start and joins the parts once at the end.
std::optional<Value> Builder::FoldPart(const Node& node) {
  const Node operand = graph_[node.args[0]];
  const Node source = operand.op == Op::kView ? graph_[operand.args[0]] : operand;
  if (source.op != Op::kComplex) return FoldElementwise(node);
  const Value part = Broadcast({*this, source.args[node.op == Op::kReal ? 0 : 1]}, source.shape);
  return operand.op == Op::kView ? View(part, operand.shape, operand.index) : part;
}

std::optional<Value> Builder::FoldElementwise(const Node& node) {
  const DType operand_dtype = graph_[node.args.back()].dtype;
  if (node.op == Op::kCast && operand_dtype == node.dtype) return Value(*this, node.args[0]);
  // The C library may round a constant differently from how a kernel rounds an equal element.
  if (IsApproximated(node.op, node.dtype) && !node.is_strict) return std::nullopt;
  if (node.watch) return std::nullopt;  // Folding would lose the error that is being watched for.
  absl::InlinedVector<Scalar, 3> operands;
  for (NodeId arg : node.args) {
    const std::optional<Scalar> operand = Value(*this, arg).AsConstant();
    if (!operand) return std::nullopt;
    operands.push_back(*operand);
  }
  return Broadcast(Constant(node.dtype, ApplyToScalars(node.op, operand_dtype, node.dtype, operands)), node.shape);
}

Value Apply(Op op, std::initializer_list<Value> operands) {
  Node node{.op = op};
  for (const Value& operand : operands) node.args.push_back(operand.id());
  return operands.begin()->builder().Add(std::move(node));
}

Value Cast(Value x, DType dtype) { return x.builder().Add({.op = Op::kCast, .dtype = dtype, .args = {x.id()}}); }

Value Bitcast(Value x, DType dtype) { return x.builder().Add({.op = Op::kBitcast, .dtype = dtype, .args = {x.id()}}); }

Value View(Value x, Shape shape, IndexMap map) {
  return x.builder().Add({.op = Op::kView, .shape = std::move(shape), .args = {x.id()}, .index = std::move(map)});
}

Value Broadcast(Value x, const Shape& shape) {
  return View(x, shape, BroadcastMap(x.shape(), static_cast<int>(shape.size())));
}

Value Reduce(Op op, Value x, Axes axes) {
  std::ranges::sort(axes);
  return x.builder().Add({.op = op, .args = {x.id()}, .axes = std::move(axes)});
}

Value Scan(Op op, Value x, int axis) { return Reduce(op, x, {axis}); }

Value Unreduce(Value reduced, const Shape& shape, const Axes& axes) {
  const int rank = static_cast<int>(shape.size());
  Axes kept;
  for (int axis : AllAxes(rank)) {
    if (std::ranges::count(axes, axis) == 0) kept.push_back(axis);
  }
  return View(reduced, shape, MapAxes(kept, rank));
}

Value Load(Value storage, Shape shape, Affine address) {
  return storage.builder().Add(
      {.op = Op::kLoad, .shape = std::move(shape), .args = {storage.id()}, .index = {std::move(address)}});
}

void Store(Value storage, Affine address, Value x) {
  storage.builder().Add({.op = Op::kStore, .args = {storage.id(), x.id()}, .index = {std::move(address)}});
}

void Reserve(Value growable, Value count) { Apply(Op::kReserve, {growable, count}); }

void Check(Value condition) {
  if (condition.AsConstant() != Scalar::FromInt(DType::kBool, 1)) Apply(Op::kCheck, {condition});
}

Value Gather(Value source, absl::Span<const Value> indices) {
  Node node{.op = Op::kGather, .args = {source.id()}};
  for (const Value& index : indices) node.args.push_back(index.id());
  return source.builder().Add(std::move(node));
}

void JumpUnless(Value condition, int label) {
  condition.builder().Add({.op = Op::kJumpUnless, .args = {condition.id()}, .number = label});
}

void BindSymbol(Value value, int symbol) {
  value.builder().Add({.op = Op::kBind, .args = {value.id()}, .number = symbol});
}

Value Like(Value x, double value) { return x.builder().Constant(x.dtype(), Scalar::FromFloat(x.dtype(), value)); }

}  // namespace suture
