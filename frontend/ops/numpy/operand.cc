#include "frontend/ops/numpy/operand.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontend/ops/numpy/error_state.h"
#include "frontend/ops/numpy/packed_lists.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/objects/instances.h"
#include "frontend/tracer/objects/numbers.h"
#include "frontend/tracer/objects/wide_integers.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

using Kind = Operand::Kind;

// Every item of a list costs a select for each element, or a kernel.
constexpr size_t kMostListItems = 128;

bool HintFitsInt64(Object* integer) {
  int overflow = 0;
  if (integer->hint) PyLong_AsLongLongAndOverflow(integer->hint.get(), &overflow);
  return overflow == 0;
}

Object* FoldToScalar(Trace& trace, Object* number, DType dtype) {
  return FoldWith(trace, AsObject(DescrOf(dtype)->typeobj), number);
}

Value ReadWeak(Trace& trace, Object* number, DType dtype) {
  if (TypeOf(trace, number) == &PyComplex_Type) {
    if (!IsComplex(dtype) && dtype != DType::kBool) Reject();
    return Convert(trace, trace.values.NumberValue(number), dtype);
  }
  if (TypeOf(trace, number) == &PyFloat_Type) {
    if (!IsInteger(dtype)) return Convert(trace, trace.values.NumberValue(number), dtype);
    number = number->is_data() ? suture::Call(trace, trace.objects.Constant(AsObject(&PyLong_Type)), {{number}})
                               : FoldWith(trace, AsObject(&PyLong_Type), number);
  }
  if (IsInteger(dtype) && !Fits(trace, number, dtype)) Reject();
  if (!HintFitsInt64(number)) {
    if (dtype == DType::kBool) return SizeValue(trace.builder(), trace.folder.IsTrue(number) ? 1 : 0, dtype);
    return Convert(trace, trace.values.NumberValue(FoldToScalar(trace, number, IsInexact(dtype) ? DType::kF64 : dtype)),
                   dtype);
  }
  // NumPy converts an int to float32 by way of a Python float.
  const Value value = ExactValue(trace, number);
  if (dtype == DType::kF16) return CastFallibly(trace, Cast(value, DType::kF64), dtype);
  return Cast(IsInexact(dtype) ? Cast(value, DType::kF64) : value, dtype);
}

// The default dtype of a Python int depends on its magnitude.
void RequireDefaultDType(Trace& trace, const Operand& operand) {
  if (operand.is_weak() && operand.dtype == DType::kI64 && !HintFitsInt64(operand.object)) {
    Fits(trace, operand.object, DType::kI64);  // This is called for its guard.
    Decline("an int that does not fit int64");
  }
}

Strides NewStrides(const Shape& shape, const Axes& order) {
  if (shape.size() > kMostAxes) Decline("more than 32 axes");
  return DenseStrides(shape, order);
}

Operand FromRange(Trace& trace, Object* range) {
  const Recipe* recipe = range->As<Recipe>();
  Objects bounds = recipe != nullptr ? recipe->args : Objects();
  if (recipe == nullptr) {
    for (const char* name : {"start", "stop", "step"})
      bounds.push_back(trace.objects.Constant(GetAttribute(Fix(trace, range), name)));
  }
  Shape sizes;
  for (Object* bound : bounds) RequireModerate(trace, sizes.emplace_back(ToSize(trace, bound)));
  const Progression numbers = ResolveRange(trace.shapes(), sizes[0], sizes[1], sizes[2]);
  // Like an empty list, an empty range gives floats.
  if (!ExpectNonEmpty(trace.shapes(), numbers.count)) return Allocate(trace, DType::kF64, {0}, {0});
  RequireAllocatable(trace, {numbers.count});
  return ArrayFromValue(trace, trace.builder().Index({numbers.count}, {{numbers.step}, numbers.start}));
}

// Collects the numbers and arrays in a nested list, each with its index.
struct Leaves {
  Operands operands;
  std::vector<Axes> places;

  // Returns the shape of `object`.
  Shape Gather(Trace& trace, Object* object, Axes place) {
    const Objects* found = PlainItems(trace, object);
    if (found == nullptr) {
      if (IsNone(trace, object) || TypeOf(trace, object) == &PyUnicode_Type) DeclineObject(trace, object);
      if (operands.size() == kMostListItems) Decline(absl::StrCat("a list of more than ", kMostListItems, " items"));
      places.push_back(place);
      return operands.emplace_back(ToOperand(trace, object)).shape();
    }
    if (place.size() == kMostAxes) Decline("more than 32 axes");
    const Objects items = *found;
    Shape shape;
    place.push_back(0);
    for (Object* item : items) {
      const Shape inner = Gather(trace, item, place);
      if (place.back()++ == 0) shape = inner;
      if (!SameShape(trace.shapes(), shape, inner)) Reject();
    }
    shape.insert(shape.begin(), static_cast<int64_t>(items.size()));
    return shape;
  }

  DType CommonDType(Trace& trace) const {
    DType dtype = operands.empty() ? DType::kF64 : operands[0].dtype;
    for (const Operand& operand : operands) {
      RequireDefaultDType(trace, operand);
      dtype = ResultType({{Kind::kScalar, dtype}, {Kind::kScalar, operand.dtype}});
    }
    return dtype;
  }
};

}  // namespace

bool IsNumpyType(PyTypeObject* type) {
  return type == &PyArray_Type || PyType_IsSubtype(type, &PyGenericArrType_Type) != 0;
}

Operand ToOperand(Trace& trace, Object* object) {
  if (const ArrayValue* value = trace.values.AsArray(object)) {
    const Kind kind = value->is_scalar ? Kind::kScalar : value->is_view ? Kind::kView : Kind::kOwner;
    return {kind, value->array.dtype(), value->array, value->writeable, object};
  }
  PyTypeObject* type = TypeOf(trace, object);
  if (type == &PyLong_Type) return {.kind = Kind::kWeak, .dtype = DType::kI64, .object = object};
  if (type == &PyFloat_Type) return {.kind = Kind::kWeak, .dtype = DType::kF64, .object = object};
  if (type == &PyComplex_Type) return {.kind = Kind::kWeak, .dtype = DType::kC128, .object = object};
  if (type == &PyBool_Type || DTypeOfScalarType(type)) {
    const Value value = trace.values.NumberValue(object);
    return {Kind::kScalar, value.dtype(), trace.arrays().New(value, {}), true, type == &PyBool_Type ? nullptr : object};
  }
  if (IsTupleOrList(trace, object)) return FromNested(trace, object, std::nullopt);
  if (type == &PyRange_Type) return FromRange(trace, object);
  DeclineObject(trace, object);
}

Operand ToArray(Trace& trace, const Operand& operand) {
  RequireDefaultDType(trace, operand);
  return operand.is_array() ? operand : ArrayFromValue(trace, Read(trace, operand));
}

Operand ToTarget(Trace& trace, Object* object) {
  if (PyType_IsSubtype(TypeOf(trace, object), &PyArray_Type) == 0) Reject();
  Operand target = ToOperand(trace, object);
  if (!target.writeable) Reject();
  return target;
}

Operand FromNested(Trace& trace, Object* sequence, std::optional<DType> dtype) {
  if (const std::optional<Operand> array = FromPackedList(trace, sequence, dtype)) return *array;
  Leaves leaves;
  const Shape shape = leaves.Gather(trace, sequence, {});
  if (!dtype) dtype = leaves.CommonDType(trace);
  const Axes order = AllAxes(Rank(shape));
  if (!leaves.operands.empty() &&
      std::ranges::all_of(leaves.operands, [](const Operand& x) { return x.rank() == 0; })) {
    // A list of scalars becomes a chain of selects, which fuses.
    const Value position = trace.builder().Index(shape, {RowMajorStrides(shape), 0});
    Value value = ReadForAssignment(trace, leaves.operands[0], *dtype);
    for (size_t i = 1; i < leaves.operands.size(); ++i) {
      value = Select(position == static_cast<double>(i), ReadForAssignment(trace, leaves.operands[i], *dtype), value);
    }
    return ArrayFromValue(trace, value, shape, order);
  }
  Operand result = Allocate(trace, *dtype, shape, order);
  for (size_t i = 0; i < leaves.operands.size(); ++i) {
    Array part = result.array;
    for (int index : leaves.places[i]) part = Pick(part, 0, index);
    Write(trace, result.View(part), ReadForAssignment(trace, leaves.operands[i], *dtype));
  }
  return result;
}

Object* ToObject(Trace& trace, const Operand& operand) {
  if (operand.object != nullptr) return operand.object;
  if (operand.shape().size() > kMostAxes) Decline("more than 32 axes");
  return trace.values.NewArray(
      {operand.array, operand.kind == Kind::kScalar, operand.kind == Kind::kView, operand.writeable});
}

Operand Unwrap(Trace& trace, const Operand& operand) {
  if (!operand.is_array() || operand.rank() != 0) return operand;
  return {Kind::kScalar, operand.dtype, trace.arrays().New(Read(trace, operand), {})};
}

Object* MethodResult(Trace& trace, Object* self, const Operand& result) {
  return ToObject(trace, DTypeOfScalarType(TypeOf(trace, self)) ? Unwrap(trace, result) : result);
}

Operand Allocate(Trace& trace, DType dtype, const Shape& shape, const Axes& order) {
  return {Kind::kOwner, dtype, trace.arrays().Empty(dtype, shape, NewStrides(shape, order))};
}

Operand ArrayFromValue(Trace& trace, Value value, const Shape& shape, const Axes& order) {
  return {Kind::kOwner, value.dtype(), trace.arrays().New(Broadcast(value, shape), NewStrides(shape, order))};
}

DType ResultType(absl::Span<const Operand> operands) {
  std::vector<PyArray_Descr*> strong;
  std::optional<DType> weak;
  for (const Operand& operand : operands) {
    if (operand.is_weak()) {
      weak = std::max(weak.value_or(DType::kI64), operand.dtype);
    } else {
      strong.push_back(DescrOf(operand.dtype));
    }
  }
  if (strong.empty()) return weak.value_or(DType::kF64);
  PyArray_Descr* common = PyArray_ResultType(0, nullptr, static_cast<npy_intp>(strong.size()), strong.data());
  const Ref owner = Ref::Checked(AsObject(common));
  const DType dtype = SupportedDType(common);
  if (weak == DType::kC128 && IsInexact(dtype)) return ComplexType(dtype);
  const bool weak_is_of_higher_kind = weak && (dtype == DType::kBool || (IsInexact(*weak) && !IsInexact(dtype)));
  return weak_is_of_higher_kind ? *weak : dtype;
}

bool CanCast(DType from, DType to, NPY_CASTING casting) {
  return PyArray_CanCastTypeTo(DescrOf(from), DescrOf(to), casting) != 0;
}

NPY_CASTING ToCasting(Trace& trace, Object* casting, const char* otherwise) {
  const std::string name = ToText(trace, casting, otherwise);
  if (name == "unsafe") return NPY_UNSAFE_CASTING;
  if (name == "same_kind") return NPY_SAME_KIND_CASTING;
  if (name == "safe") return NPY_SAFE_CASTING;
  if (name == "no" || name == "equiv") return NPY_NO_CASTING;
  if (name == "same_value") Decline("`casting='same_value'`");
  Reject();
}

bool Fits(Trace& trace, Object* integer, DType dtype) {
  const auto at_most = [&](Object* a, Object* b) {
    return trace.folder.IsTrue(trace.folder.Fold(Operation::kLessEqual, {a, b}));
  };
  const auto constant = [&](PyObject* value) { return trace.objects.Constant(Ref::Checked(value)); };
  if (integer->is_data()) {
    ShapeEnv& shapes = trace.shapes();
    if (dtype == DType::kU64 && IsWide(integer) && !IsDeferred(integer)) return true;
    const SymInt size = *trace.values.AsSize(integer);
    if (ByteSize(dtype) == 8) return IsSigned(dtype) || shapes.Expect(size >= 0);
    return shapes.Expect(size >= Scalar::Lowest(dtype).as_int()) &&
           shapes.Expect(size <= Scalar::Highest(dtype).as_int());
  }
  if (ByteSize(dtype) == 8 && HintFitsInt64(integer)) {
    trace.values.NumberValue(integer);  // For its guard.
    return IsSigned(dtype) || at_most(trace.objects.Int(0), integer);
  }
  return at_most(constant(PyLong_FromLongLong(Scalar::Lowest(dtype).as_int())), integer) &&
         at_most(integer, constant(PyLong_FromUnsignedLongLong(Scalar::Highest(dtype).as_unsigned())));
}

Value Convert(Trace& trace, Value value, DType dtype) {
  const DType from = value.dtype();
  if (dtype == DType::kBool) return Cast(value, dtype);
  if (IsComplex(from) && !IsComplex(dtype)) Decline("a cast that discards an imaginary part, of which NumPy warns");
  const bool may_not_fit =
      IsInexact(from) ? PartType(dtype) < PartType(from) : dtype == DType::kF16 && ByteSize(from) > 1;
  return may_not_fit ? CastFallibly(trace, value, dtype) : Cast(value, dtype);
}

Value Read(Trace& trace, const Operand& operand, DType dtype) {
  if (operand.is_weak()) return ReadWeak(trace, operand.object, dtype);
  return Convert(trace, trace.arrays().Read(operand.array), dtype);
}

Value ReadForAssignment(Trace& trace, const Operand& operand, DType dtype) {
  if (operand.kind != Kind::kScalar || !IsSigned(dtype) || IsComplex(operand.dtype) ||
      CanCast(operand.dtype, dtype, NPY_SAFE_CASTING)) {
    return Read(trace, operand, dtype);
  }
  if (operand.object != nullptr && trace.folder.IsPure(operand.object)) {
    return ReadWeak(trace, FoldWith(trace, AsObject(&PyLong_Type), operand.object), dtype);
  }
  const Value value = Read(trace, operand);

  if (IsFloat(operand.dtype)) {
    const double limit = std::ldexp(1.0, 8 * ByteSize(dtype) - 1);
    Expect(trace, (Widen(value) >= -limit) & (Widen(value) < limit));
  } else {
    const Value kept = Cast(Cast(value, dtype), operand.dtype) == value;
    Expect(trace, IsSigned(operand.dtype) ? kept : kept & (Cast(value, dtype) >= 0));
  }
  return Cast(value, dtype);
}

void Expect(Trace& trace, Value condition) {
  if (const std::optional<Scalar> known = condition.AsConstant()) {
    if (known->as_int() == 0) Reject();
    return;
  }
  trace.exits.Check(condition);
}

Shape CommonShape(Trace& trace, absl::Span<const Operand> operands) {
  Shape shape;
  for (const Operand& operand : operands) {
    std::optional<Shape> wider = BroadcastShapes(trace.shapes(), shape, operand.shape());
    if (!wider) Reject();
    shape = std::move(*wider);
  }
  return shape;
}

Value ReadMask(Trace& trace, const Operand& mask, const Shape& shape) {
  if (mask.dtype != DType::kBool && mask.object != nullptr && mask.is_array()) Reject();
  if (!BroadcastsTo(trace.shapes(), mask.shape(), shape)) Reject();
  return Stretch(Read(trace, mask, DType::kBool), shape);
}

void WriteWhere(Trace& trace, const Operand& target, Value value, const Operand& mask) {
  if (!BroadcastsTo(trace.shapes(), value.shape(), target.shape())) Reject();
  const Value chosen = ReadMask(trace, mask, target.shape());
  const Value converted = Stretch(Convert(trace, value, target.dtype), target.shape());
  Write(trace, target, Select(chosen, converted, Read(trace, target)));
}

bool MayShareMemory(Trace& trace, const Operand& a, const Operand& b) {
  if (!a.is_array() || !b.is_array()) return false;
  const bool are_outside = a.array.storage->is_outside() && b.array.storage->is_outside();
  return a.array.storage == b.array.storage || (are_outside && trace.builder().graph().inputs_may_alias);
}

void Write(Trace& trace, const Operand& target, Value value) {
  if (!BroadcastsTo(trace.shapes(), value.shape(), target.shape())) Reject();
  if (MayOverlapItself(trace.shapes(), *target.array.storage)) Decline("a target whose elements may share memory");
  trace.arrays().Write(target.array, Broadcast(Convert(trace, value, target.dtype), target.shape()));
  trace.CountArrayOperation();
}

}  // namespace suture::numpy
