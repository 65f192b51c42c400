// How a rule for one of PyTorch's operators is declared, reads its arguments, and makes its results.
//
// A rule covers only the calls that succeed quietly. For any other it throws `Unsupported`, and the library makes the
// call.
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
// Must come before a rule's writes.
inline void Require(bool condition) {
  if (!condition) throw Unsupported();
}

using Tensors = std::vector<Tensor>;

// A tensor, or a Python number.
struct Operand {
  DType dtype;
  const Tensor* tensor = nullptr;
  Object* number = nullptr;
};

// The arguments, by the names that the operator's schema gives them.
class OperatorCall {
 public:
  OperatorCall(ProbeCall& probes, PyObject* arguments)
      : probes(probes), trace(probes.trace), shapes(probes.trace.shapes()), arguments_(arguments) {}

  // Null if it is None, or this overload lacks it.
  PyObject* Find(const char* name) const;
  bool Has(const char* name) const { return Find(name) != nullptr; }
  // These throw `Unsupported` if it is absent. Reading a tensor may make the results need a gradient, unless only its
  // `Layout` is read.
  const Tensor& operator[](const char* name) const { return TensorIn(Get(name)); }
  const Tensor& Layout(const char* name) const;
  const Tensor& TensorIn(PyObject* value) const;
  Operand OperandAt(const char* name) const;
  absl::Span<PyObject* const> Items(const char* name) const { return ItemsOf(Get(name)); }
  SymInt Size(const char* name) const { return probes.SizeOf(Get(name)); }
  int64_t Int(const char* name) const { return shapes.Specialize(Size(name)); }
  // One int counts as a list, and an absent one is empty.
  Shape Sizes(const char* name) const;
  int Axis(const char* name, int rank) const { return ToAxis(Int(name), rank); }
  Axes DistinctAxes(const char* name, int rank) const;
  bool Flag(const char* name) const { return Find(name) == Py_True; }
  std::string Text(const char* name) const { return Has(name) ? ToUtf8(Get(name)) : ""; }
  DType DTypeOr(DType otherwise) const;
  // Whether it is absent, or just this constant.
  bool Is(const char* name, double value) const;

  // Whether its results need a gradient, as far as the operands that have been read tell.
  bool is_tracked() const { return probes.tracking.is_on(); }

  // A tensor of rank 0 has one axis, as far as this goes.
  static int ToAxis(int64_t axis, int rank);
  // This throws `Unsupported` if it is negative.
  SymInt Extent(const SymInt& size) const;

  Value Read(const Tensor& tensor) const { return trace.arrays().Read(tensor.array); }
  // With `is_checked`, a number must be one that `dtype` holds. An int always must.
  Value Read(const Operand& operand, DType dtype, bool is_checked = false) const;
  Value Number(const char* name, DType dtype) const;

  // `order` lists the axes from the slowest in memory to the fastest.
  Tensor Empty(DType dtype, const Shape& shape, const Axes& order) const;
  Tensor Fresh(Value value, const Axes& order) const;
  Tensor Fresh(Value value) const { return Fresh(value, AllAxes(value.rank())); }

  ProbeCall& probes;
  Trace& trace;
  ShapeEnv& shapes;

 private:
  PyObject* Get(const char* name) const;

  PyObject* arguments_;
};

using Rule = std::function<Tensors(const OperatorCall&)>;
// By the operator's name, with or without that of an overload. Names that PyTorch lacks serve the prelude.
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
  return {.array = std::move(view), .is_view = true, .tie = base.tie};
}
// A view if strides allow one, and otherwise a view of a copy.
Array Reshaped(const OperatorCall& call, const Array& array, const Shape& shape);

// --- dtypes.cc
// Those that most of PyTorch's arithmetic is defined for.
bool IsOrdinary(DType dtype);
DType ResultType(const OperatorCall& call, absl::Span<const Operand> operands);
bool CanCast(DType from, DType to);
// Narrow floats are made by way of float32.
Value Convert(Value value, DType dtype);

// --- order.cc: the memory order that PyTorch gives its results. Axes of extent 1 have a say in it, so a tensor's
// `address` keeps PyTorch's strides for them, though kernels ignore those.
// Of elementwise work on arrays that have been broadcast to one shape.
Axes IterationOrder(ShapeEnv& shapes, absl::Span<const Array> operands, int rank);
// As that, for operands that are yet to be broadcast. PyTorch makes a tensor of a number, which `has_number` stands
// for.
Axes ElementwiseOrder(ShapeEnv& shapes, absl::Span<const Array> operands, const Shape& shape, bool has_number);
// As Broadcast, but an axis that stays of extent 1 keeps its stride.
Array Stretched(const Array& array, const Shape& shape);
// This gives each of `axes` that has extent 1 the stride that steps over the whole of the next axis, as PyTorch does
// for a new axis. The last axis of the view has no next one, and gets the stride `last`. `axes` must be ascending.
Array WithUnitStrides(Array view, const Axes& axes, const SymInt& last = 1);
Axes ChannelsLast(int rank);
// Row-major, unless the strides are like those of ChannelsLast.
Axes SuggestedOrder(ShapeEnv& shapes, const Array& array);
// By `memory_format=`, where the default is to follow `model` if there is one.
Axes RequestedOrder(const OperatorCall& call, int rank, const Array* model);

// --- derivatives.cc: direct rules, where differentiating a formula would be slow, unstable, or unlike PyTorch at a
// kink. Each gives `y` with its derivative. The first is for the operators of pointwise.cc, and takes their operands.
Value WithDerivative(const OperatorCall& call, std::string_view name, absl::Span<const Value> x, Value y);
Value AsSoftmax(Value x, Value y, const Axes& axes, bool is_logarithm);
// `y` is `(x - mean) * scale`, with both of those over `axes`.
Value AsNormalized(Value x, Value y, Value scale, const Axes& axes);

// --- writes.cc
// Breaks unless PyTorch would write to `target` without complaint, and as if all of `sources` were read first.
void PrepareWrite(ProbeCall& call, const Tensor& target, const Tensors& sources);
void Write(ProbeCall& call, const Tensor& target, Value value, const Tensors& sources);

}  // namespace suture::torch
