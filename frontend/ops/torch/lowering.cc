#include "frontend/ops/torch/lowering.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "frontend/ops/torch/requests.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/torch_api.h"

namespace suture::torch {
namespace {

constexpr int kMostAxes = 32;
constexpr int64_t kMostElements = int64_t{1} << 48;

const Rules& AllRules() {
  static const Rules* const rules = [] {
    auto* all = new Rules;
    for (const auto add :
         {AddCopies, AddDerivatives, AddIndexing, AddPointwise, AddProducts, AddReductions, AddViews, AddWindows})
      add(*all);
    return all;
  }();
  return *rules;
}

// The operands are a float and a limit.
PyObject* Overflows(PyObject* const* a, size_t) {
  const double value = PyFloat_AsDouble(a[0]);
  return PyBool_FromLong(std::isfinite(value) && std::fabs(value) > PyFloat_AS_DOUBLE(a[1]));
}

void RequireFloatFits(Trace& trace, Object* number, DType dtype) {
  const double limit = FormatOf(dtype).largest();
  if (number->is_new) {
    const Value value = trace.values.NumberValue(number);
    return trace.exits.Check(~IsFinite(value) | (Abs(value) <= limit));
  }
  Object* largest = trace.objects.Constant(Ref::Checked(PyFloat_FromDouble(limit)));
  PyObject* const operands[] = {number->hint.get(), largest->hint.get()};
  Require(number->is_fixed ? Ref::Steal(Overflows(operands, 2)).get() == Py_False
                           : !trace.folder.IsTrue(trace.reads.Read(Overflows, {number, largest}, "(abs($0) > $1)")));
}

void RequireIntFits(Trace& trace, Object* number, int64_t lowest, int64_t highest) {
  const SymInt value = *trace.values.AsSize(number);
  Require(trace.shapes().Expect(value >= lowest) && trace.shapes().Expect(value <= highest));
}

}  // namespace

Ref Lower(ProbeCall& call, const std::string& name, PyObject* arguments) {
  try {
    std::vector<Ref> probes;
    const Tensors results = AllRules().at(name)(OperatorCall(call, arguments));
    call.tracking.EndOperator(name, results);
    for (const Tensor& result : results) probes.push_back(call.ToPython(result));
    return ListOf(probes);
  } catch (const Unsupported&) {
    return Ref::Borrow(Py_NotImplemented);
  }
}

std::vector<std::string> NativeOperators() {
  std::vector<std::string> names;
  for (const auto& [name, rule] : AllRules()) names.emplace_back(name);
  return names;
}

PyObject* OperatorCall::Find(const char* name) const {
  PyObject* value = PyDict_GetItemString(arguments_, name);
  return value != Py_None ? value : nullptr;
}

PyObject* OperatorCall::Get(const char* name) const {
  PyObject* value = Find(name);
  Require(value != nullptr);
  return value;
}

const Tensor& OperatorCall::Layout(const char* name) const {
  const Tensor* tensor = probes.TensorOf(Get(name));
  if (tensor == nullptr) throw Unsupported();
  return *tensor;
}

const Tensor& OperatorCall::TensorIn(PyObject* value) const {
  const Tensor* tensor = probes.TensorOf(value);
  if (tensor == nullptr) throw Unsupported();
  probes.tracking.Admit(*tensor);
  return *tensor;
}

Operand OperatorCall::OperandAt(const char* name) const {
  PyObject* value = Get(name);
  if (probes.TensorOf(value) != nullptr) return {TensorIn(value).array.dtype(), &TensorIn(value)};
  int overflow = 0;
  if (PyLong_Check(value)) PyLong_AsLongLongAndOverflow(value, &overflow);
  Require(overflow == 0);
  Object* number = probes.ToObject(value);
  return {DTypeOfPythonType(TypeOf(trace, number)).value_or(DType::kF64), nullptr, number};
}

Shape OperatorCall::Sizes(const char* name) const {
  PyObject* value = Find(name);
  if (value == nullptr) return {};
  if (!PyList_Check(value) && !PyTuple_Check(value)) return {probes.SizeOf(value)};
  Shape sizes;
  for (PyObject* item : ItemsOf(value)) sizes.push_back(probes.SizeOf(item));
  return sizes;
}

Axes OperatorCall::DistinctAxes(const char* name, int rank) const {
  Axes axes;
  for (const SymInt& each : Sizes(name)) {
    const int axis = ToAxis(shapes.Specialize(each), rank);
    Require(std::ranges::count(axes, axis) == 0);
    axes.push_back(axis);
  }
  return axes;
}

DType OperatorCall::DTypeOr(DType otherwise) const {
  const std::optional<DType> dtype = Has("dtype") ? DTypeOfTorch(Get("dtype")) : otherwise;
  if (!dtype) throw Unsupported();
  return *dtype;
}

bool OperatorCall::Is(const char* name, double value) const {
  PyObject* given = Find(name);
  return given == nullptr ||
         ((PyLong_CheckExact(given) || PyFloat_CheckExact(given)) && PyFloat_AsDouble(given) == value);
}

int OperatorCall::ToAxis(int64_t axis, int rank) {
  rank = std::max(rank, 1);
  Require(axis >= -rank && axis < rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

SymInt OperatorCall::Extent(const SymInt& size) const {
  Require(shapes.Expect(size >= 0));
  return shapes.SpecializeZeroOrOne(size);
}

Value OperatorCall::Read(const Operand& operand, DType dtype, bool is_checked) const {
  if (operand.tensor != nullptr) return Convert(Read(*operand.tensor), dtype);
  Require(!IsComplex(operand.dtype) || IsComplex(dtype));
  if (operand.dtype == DType::kF64 && IsInteger(dtype)) {
    const double value = PyFloat_AsDouble(Fix(trace, operand.number));
    Require(value >= static_cast<double>(Scalar::Lowest(dtype).as_int()) &&
            value < static_cast<double>(Scalar::Highest(dtype).as_unsigned()));
  } else if (operand.dtype == DType::kF64 && is_checked && IsInexact(dtype) && PartType(dtype) != DType::kF64) {
    RequireFloatFits(trace, operand.number, dtype);
  } else if (operand.dtype == DType::kI64 && IsInteger(dtype) && dtype != DType::kI64) {
    RequireIntFits(trace, operand.number, Scalar::Lowest(dtype).as_int(),
                   dtype == DType::kU64 ? kLargestSymbol : Scalar::Highest(dtype).as_int());
  } else if (operand.dtype == DType::kI64 && is_checked && dtype == DType::kF16) {
    const auto limit = static_cast<int64_t>(FormatOf(dtype).largest());
    RequireIntFits(trace, operand.number, -limit, limit);
  }
  return Convert(trace.values.NumberValue(operand.number), dtype);
}

Value OperatorCall::Number(const char* name, DType dtype) const { return Read(OperandAt(name), dtype, true); }

Tensor OperatorCall::Empty(DType dtype, const Shape& shape, const Axes& order) const {
  double count = 1;
  for (const SymInt& extent : shape) count *= std::max(1.0, static_cast<double>(extent.Evaluate(shapes.hints())));
  Require(Rank(shape) <= kMostAxes && count < kMostElements);
  const Array array = trace.arrays().Empty(dtype, shape, DenseStrides(shape, order));
  array.storage->array_kind = static_cast<int>(probes.modes.array_kind);
  return {.array = array, .sharing = Sharing::kHistory};
}

Tensor OperatorCall::TensorFromValue(Value value, const Axes& order) const {
  Tensor tensor = Empty(value.dtype(), value.shape(), order);
  trace.arrays().Write(tensor.array, value);
  return tensor;
}

}  // namespace suture::torch
