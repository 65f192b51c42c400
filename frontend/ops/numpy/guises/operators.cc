#include "frontend/ops/numpy/guises/operators.h"

#include <algorithm>
#include <vector>

#include "frontend/interpreter/natives.h"
#include "frontend/ops/numpy/functions.h"
#include "frontend/ops/numpy/guises/records.h"
#include "frontend/ops/numpy/guises/times.h"
#include "frontend/ops/numpy/subscript.h"
#include "frontend/ops/warning_watch.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

// Returns a 1 with the type and dtype of an operand.
Ref OneLike(Trace& trace, Object* object) {
  if (DTypeOfPythonType(TypeOf(trace, object)))
    return Ref::Checked(PyObject_CallFunction(AsObject(object->type), "i", 1));
  const std::optional<Guise> guise = GuiseOf(trace, object);
  if (guise ? guise->is_records() : !IsNumpyValue(trace, object)) DeclineObject(trace, object);
  const Operand x = ToOperand(trace, guise ? guise->carrier : object);
  PyArray_Descr* descr = guise ? guise->descr() : DescrOf(x.dtype);
  const Ref plain = Ref::Checked(PyObject_CallFunction(Import("numpy.ones"), "iO", 1, DescrOf(x.dtype)));
  Ref ones = Ref::Checked(PyArray_View(AsNdarray(plain.get()), AsDescr(Py_NewRef(AsObject(descr))), nullptr));
  return x.is_array() ? ones : Ref::Checked(PySequence_GetItem(ones.get(), 0));
}

// Has NumPy choose the dtype of a result, and say whether it takes such operands at all.
Object* ResultDType(Trace& trace, const Objects& inputs, absl::FunctionRef<PyObject*(PyObject* const*, size_t)> call) {
  std::vector<Ref> examples;
  std::vector<PyObject*> arguments;
  for (Object* input : inputs) arguments.push_back(examples.emplace_back(OneLike(trace, input)).get());
  const WarningWatch watch;
  const Ref result = Ref::Steal(call(arguments.data(), arguments.size()));
  if (!result && PyErr_ExceptionMatches(PyExc_Exception) == 0) throw PythonError();
  PyErr_Clear();
  if (!result) Reject();
  if (watch.has_seen_warning() || !IsNumpyType(Py_TYPE(result.get()))) Decline("operands of these dtypes");
  return DTypeObject(trace, AsDescr(GetAttribute(result.get(), "dtype").get()));
}

Object* GetFromGuise(Trace& trace, const Guise& guise, Object* index) {
  if (guise.is_records()) return GetFromRecords(trace, guise, index);
  if (guise.is_scalar()) DeclineObject(trace, guise.object);
  const Subscript subscript = ToSubscript(trace, ToOperand(trace, guise.carrier), index);
  if (subscript.is_basic() && !subscript.copies)
    return DisguiseView(trace, guise, subscript.view, guise.dtype, subscript.is_element);
  return Disguise(trace, GetItem(trace, guise.carrier, index), guise.dtype);
}

void SetInGuise(Trace& trace, const Guise& guise, Object* index, Object* value) {
  if (guise.is_records()) return SetInRecords(trace, guise, index, value);
  if (guise.is_scalar()) Reject();
  if (guise.is_numbers()) return SetItem(trace, guise.carrier, index, Bare(trace, value));
  const std::optional<Guise> time = GuiseOf(trace, value);
  const bool is_count = TypeOf(trace, value) == &PyLong_Type && UnitOf(guise.descr()).base != NPY_FR_GENERIC;
  if (!time && !is_count) DeclineObject(trace, value);
  SetItem(trace, guise.carrier, index, time ? InUnitOf(trace, *time, guise.descr()) : value);
}

Object* ApplyOperatorToGuises(Trace& trace, Operation operation, std::string_view ufunc, const Objects& operands) {
  const auto is_known_scalar = [&](Object* x) {
    return trace.folder.IsPure(x) && (IsNumpyValue(trace, x) || DTypeOfPythonType(x->type));
  };
  if (std::ranges::all_of(operands, is_known_scalar)) return trace.folder.Fold(operation, operands);
  const std::optional<Guise> target = GuiseOf(trace, operands[0]);
  const bool is_in_place = IsInPlace(operation) && PyType_IsSubtype(TypeOf(trace, operands[0]), &PyArray_Type) != 0;
  const auto on_numbers = [&](const Objects& plain) { return numpy::Apply(trace, operation, plain); };
  if (is_in_place && !(target && target->is_time())) {
    const Objects plain = {Bare(trace, operands[0]), Bare(trace, operands[1])};
    if (std::ranges::any_of(plain, MayBeGuise)) Decline("operands of these dtypes");
    on_numbers(plain);
    return operands[0];
  }
  Object* result = ComputeWithGuises(trace, ufunc, operands, NativeOf(NotInPlace(operation)), on_numbers);
  if (!is_in_place) return result;
  const std::optional<Guise> time = GuiseOf(trace, result);
  if (!time || !IsSameDType(time->descr(), target->descr())) Decline("a result of another unit than its target");
  Write(trace, ToTarget(trace, target->carrier), Read(trace, ToOperand(trace, time->carrier)));
  return operands[0];
}

Operand ElementsOf(Trace& trace, const Guise& guise) {
  return guise.is_records() ? StartsOfRecords(trace, guise) : ToOperand(trace, guise.carrier);
}

}  // namespace

Object* ComputeWithGuises(Trace& trace, std::string_view ufunc, const Objects& inputs,
                          absl::FunctionRef<PyObject*(PyObject* const*, size_t)> call,
                          absl::FunctionRef<Object*(const Objects&)> on_numbers) {
  Object* dtype = ResultDType(trace, inputs, call);
  Objects plain;
  for (Object* input : inputs) plain.push_back(Bare(trace, input));
  PyArray_Descr* descr = AsDescr(dtype->hint.get());
  Object* result = std::ranges::any_of(plain, MayBeGuise) ? ToObject(trace, TimeUfunc(trace, ufunc, plain, descr))
                                                          : on_numbers(plain);
  // The dtype of a power depends on the exponent, but is then a plain one.
  if (DTypeOf(descr)) return result;
  if (result == nullptr || ToOperand(trace, result).dtype != CarrierDType(descr)) Decline("operands of these dtypes");
  return Disguise(trace, result, dtype);
}

Object* ApplyToGuises(Trace& trace, Operation operation, std::string_view ufunc, const Objects& operands) {
  using enum Operation;
  const bool is_subscript = operation == kGetItem || operation == kSetItem;
  Object* index = is_subscript ? Bare(trace, operands.back()) : nullptr;
  const bool has_guise = std::ranges::any_of(operands, [&](Object* x) { return GuiseOf(trace, x).has_value(); });
  if (!has_guise && (!is_subscript || index == operands.back())) return nullptr;
  Object* subject = operands[operation == kSetItem ? 1 : 0];
  const std::optional<Guise> guise = GuiseOf(trace, subject);
  switch (operation) {
    case kGetItem: return guise ? GetFromGuise(trace, *guise, index) : GetItem(trace, subject, index);
    case kSetItem:
      if (guise) {
        SetInGuise(trace, *guise, index, operands[0]);
      } else {
        SetItem(trace, subject, index, Bare(trace, operands[0]));
      }
      return trace.objects.None();
    case kLength: {
      if (guise->is_records() && guise->is_scalar())
        return trace.objects.Int(PyTuple_GET_SIZE(PyDataType_NAMES(guise->descr())));
      const Operand elements = ElementsOf(trace, *guise);
      if (elements.rank() == 0) Reject();
      return trace.objects.Int(elements.shape()[0]);
    }
    case kTruth:
      if (!guise->is_numbers() && guise->descr()->type_num != NPY_TIMEDELTA) DeclineObject(trace, subject);
      return numpy::Apply(trace, operation, {guise->carrier});
    default:
      if (ufunc.empty() && operation != kMatMul) Decline("an array of this dtype or class");
      return ApplyOperatorToGuises(trace, operation, ufunc, operands);
  }
}

Object* AttributeOfGuise(Trace& trace, const Guise& guise, std::string_view name) {
  const int64_t bytes = PyDataType_ELSIZE(guise.descr());
  if (name == "dtype") return guise.dtype;
  if (name == "itemsize") return trace.objects.Int(bytes);
  const Operand x = ElementsOf(trace, guise);
  if (name == "shape") return ShapeTuple(trace, x.shape());
  if (name == "ndim") return trace.objects.Int(x.rank());
  if (name == "size") return trace.objects.Int(ElementCount(x.shape()));
  if (name == "nbytes") return trace.objects.Int(ElementCount(x.shape()) * bytes);
  // Without elements, a memmap's `.T` is still a memmap.
  if (name == "T" && !guise.is_scalar() && !IsEmpty(x.shape()))
    return DisguiseView(trace, guise, Transposed(x), guise.dtype, false);
  return nullptr;
}

}  // namespace suture::numpy
