// Declares the rules that lower PyTorch's operators to the IR, and lets them read arguments and make results.
//
// A rule covers only the calls that succeed without a warning. For any other it throws `Unsupported`, and the operator
// is decomposed or left to PyTorch.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/ops/torch/probe_call.h"
#include "ir/arrays/formulas.h"
#include "ir/arrays/views.h"

namespace suture::torch {

struct Unsupported {};
// A rule must make all its calls of this before its first write, since a write cannot be undone.
inline void Require(bool condition) {
  if (!condition) throw Unsupported();
}

using Tensors = std::vector<Tensor>;

// An operand is either a tensor or a Python number.
struct Operand {
  DType dtype;
  const Tensor* tensor = nullptr;
  Object* number = nullptr;
};

// Holds the arguments of one operator, by the names in its schema.
class OperatorCall {
 public:
  OperatorCall(ProbeCall& probes, PyObject* arguments)
      : probes(probes), trace(probes.trace), shapes(probes.trace.shapes()), arguments_(arguments) {}

  // Returns null if the argument is None, or if this overload lacks it.
  PyObject* Find(const char* name) const;
  bool Has(const char* name) const { return Find(name) != nullptr; }
  // The readers below throw `Unsupported` if the argument is absent. Reading a tensor may make the results need a
  // gradient, unless only its `Layout` is read.
  const Tensor& operator[](const char* name) const { return TensorIn(Get(name)); }
  const Tensor& Layout(const char* name) const;
  const Tensor& TensorIn(PyObject* value) const;
  Operand OperandAt(const char* name) const;
  absl::Span<PyObject* const> Items(const char* name) const { return ItemsOf(Get(name)); }
  SymInt Size(const char* name) const { return probes.SizeOf(Get(name)); }
  int64_t Int(const char* name) const { return shapes.Specialize(Size(name)); }
  // One int counts as a list, and an absent argument as an empty list.
  Shape Sizes(const char* name) const;
  int Axis(const char* name, int rank) const { return ToAxis(Int(name), rank); }
  Axes DistinctAxes(const char* name, int rank) const;
  bool Flag(const char* name) const { return Find(name) == Py_True; }
  std::string Text(const char* name) const { return Has(name) ? ToUtf8(Get(name)) : ""; }
  DType DTypeOr(DType otherwise) const;
  // Returns whether the argument is absent, or is exactly this constant.
  bool Is(const char* name, double value) const;

  // Returns whether the results need a gradient, judging by the operands that have been read so far.
  bool is_tracked() const { return probes.tracking.is_on(); }

  // Wraps a negative axis around. For this purpose a tensor of rank 0 has one axis.
  static int ToAxis(int64_t axis, int rank);
  // Throws `Unsupported` if the size is negative.
  SymInt Extent(const SymInt& size) const;

  Value Read(const Tensor& tensor) const { return trace.arrays().Read(tensor.array); }
  // With `is_checked`, a number must fit `dtype`. An int must always fit an integer dtype.
  Value Read(const Operand& operand, DType dtype, bool is_checked = false) const;
  Value Number(const char* name, DType dtype) const;

  // `order` lists the axes from the slowest in memory to the fastest.
  Tensor Empty(DType dtype, const Shape& shape, const Axes& order) const;
  Tensor TensorFromValue(Value value, const Axes& order) const;
  Tensor TensorFromValue(Value value) const { return TensorFromValue(value, AllAxes(value.rank())); }

  ProbeCall& probes;
  Trace& trace;
  ShapeEnv& shapes;

 private:
  PyObject* Get(const char* name) const;

  PyObject* arguments_;
};

using Rule = std::function<Tensors(const OperatorCall&)>;
// The key is the operator's name, with or without that of an overload. Names that PyTorch lacks serve the
// decompositions in `_torch/decompositions/`.
using Rules = absl::flat_hash_map<std::string, Rule>;

void AddCopies(Rules& rules);
void AddDerivatives(Rules& rules);
void AddIndexing(Rules& rules);
void AddPointwise(Rules& rules);
void AddProducts(Rules& rules);
void AddReductions(Rules& rules);
void AddViews(Rules& rules);
void AddWindows(Rules& rules);

inline Tensor ViewOf(const Tensor& base, Array view) {
  return {.array = std::move(view), .is_view = true, .sharing = base.sharing};
}
// Returns a view if the strides allow one, and otherwise a view of a copy.
Array Reshaped(const OperatorCall& call, const Array& array, const Shape& shape);

// --- dtypes.cc
//
// Returns whether most of PyTorch's arithmetic is defined for the dtype.
bool IsOrdinary(DType dtype);
DType ResultType(const OperatorCall& call, absl::Span<const Operand> operands);
bool CanCast(DType from, DType to);
// Casts as PyTorch does, which makes 16-bit floats by way of float32.
Value Convert(Value value, DType dtype);

// --- order.cc computes the memory order that PyTorch gives its results. Axes of extent 1 affect it, so a tensor's
// `address` keeps PyTorch's strides for them, though kernels ignore those.
//
// Returns the order of elementwise work on arrays that have been broadcast to one shape.
Axes IterationOrder(ShapeEnv& shapes, absl::Span<const Array> operands, int rank);
// Returns that order for operands that are yet to be broadcast. `has_number` says that one more operand is a number, of
// which PyTorch makes a tensor.
Axes ElementwiseOrder(ShapeEnv& shapes, absl::Span<const Array> operands, const Shape& shape, bool has_number);
// Works like Broadcast, but an axis whose extent stays 1 keeps its stride.
Array Stretched(const Array& array, const Shape& shape);
// Gives each of `axes` that has extent 1 the stride that steps over the whole of the next axis, as PyTorch does for a
// new axis. The last axis of the view has no next one, and gets the stride `last`. `axes` must be ascending.
Array WithUnitStrides(Array view, const Axes& axes, const SymInt& last = 1);
Axes ChannelsLast(int rank);
// Returns row-major order, unless the strides suggest ChannelsLast.
Axes SuggestedOrder(ShapeEnv& shapes, const Array& array);
// Returns the order that `memory_format=` asks for. The default is to follow `like` if there is one.
Axes RequestedOrder(const OperatorCall& call, int rank, const Array* like);

// --- derivatives.cc has custom derivatives, for where differentiating a formula would be slow, unstable, or unlike
// PyTorch at a kink.
//
// Each function returns `y` with its derivative. WithDerivative serves the operators of pointwise.cc, whose operands
// are `x`.
Value WithDerivative(const OperatorCall& call, std::string_view name, absl::Span<const Value> x, Value y);
Value AsSoftmax(Value x, Value y, const Axes& axes, bool is_logarithm);
// `y` is `(x - mean) * scale`, where `mean` and `scale` are statistics over `axes`.
Value AsNormalized(Value x, Value y, Value scale, const Axes& axes);

// --- writes.cc
//
// Breaks the graph unless PyTorch would write to `target` without complaint, and as if all `sources` were read first.
void PrepareWrite(ProbeCall& call, const Tensor& target, const Tensors& sources);
void Write(ProbeCall& call, const Tensor& target, Value value, const Tensors& sources);

}  // namespace suture::torch
