#include "frontend/ops/numpy/examples.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "frontend/ops/library_function.h"
#include "frontend/ops/numpy/order.h"

namespace suture::numpy {
namespace {

double ElementAt(Filling filling, int64_t offset, int64_t row, int64_t column) {
  if (filling.kind == Filling::Kind::kSpike) return offset == 0 ? 1 : 0;
  if (filling.kind == Filling::Kind::kIdentity) return row == column ? 1 : 0;
  if (filling.kind == Filling::Kind::kDominant) return row == column ? 5 : 1;
  return filling.kind == Filling::Kind::kRamp ? static_cast<double>(column + 1) : filling.value;
}

void FillExample(const ArrayRef& array, Filling filling, size_t axis, int64_t offset, int64_t row, int64_t column) {
  if (axis == array.shape.size()) {
    char* address = static_cast<char*>(array.data) + offset * ByteSize(array.dtype);
    return Scalar::FromFloat(array.dtype, ElementAt(filling, offset, row, column)).Store(array.dtype, address);
  }
  for (int64_t i = 0; i < array.shape[axis]; ++i)
    FillExample(array, filling, axis + 1, offset + i * array.strides[axis], column, i);
}

}  // namespace

int64_t Shrinking::operator()(ShapeEnv& shapes, const SymInt& size) const {
  const SymInt settled = shapes.SpecializeZeroOrOne(size);
  if (settled.is_constant() && settled.constant() <= 1) return settled.constant();
  return kept > 1 && shapes.DecideOr(Equal(settled, kept), false) ? kept : extent;
}

Ref ExampleArray(Trace& trace, const Array& array, Shrinking shrink, Filling filling, bool keeps_gaps) {
  ArrayRef layout{array.dtype(), nullptr, {}, Integers(array.rank())};
  for (const SymInt& extent : array.shape) layout.shape.push_back(shrink(trace.shapes(), extent));
  const Axes order = OrderLike(trace, array, Order::kKeep);
  int64_t span = !keeps_gaps || IsContiguous(trace, array, Order::kC) || IsContiguous(trace, array, Order::kF) ? 1 : 2;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (layout.shape[*axis] > 1 && IsZeroStride(trace.shapes(), array.strides()[*axis])) continue;
    layout.strides[*axis] = span;
    span *= std::max<int64_t>(layout.shape[*axis], 1);
  }
  Ref memory = ToNdarray({layout.dtype, nullptr, {span}, {1}});
  layout.data = PyArray_DATA(AsNdarray(memory.get()));
  FillExample(layout, filling, 0, 0, 0, 0);
  Ref example = ToNdarray(layout);
  if (PyArray_SetBaseObject(AsNdarray(example.get()), memory.release()) < 0) throw PythonError();
  return example;
}

Ref ExampleNumber(PyTypeObject* type, double value) {
  return Ref::Checked(PyObject_CallFunction(AsObject(type), "d", value));
}

Axes OrderOf(PyArrayObject* array) {
  Axes order = AllAxes(PyArray_NDIM(array));
  if (PyArray_IS_C_CONTIGUOUS(array)) return order;
  std::ranges::sort(order, {}, [&](int axis) { return std::pair(-std::abs(PyArray_STRIDE(array, axis)), axis); });
  return order;
}

}  // namespace suture::numpy
