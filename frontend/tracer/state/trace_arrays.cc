// The part of Trace that brings arrays and numbers into the graph.
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/torch_api.h"
#include "frontend/tracer/state/trace.h"

namespace suture {
namespace {

PyObject* WhyNot(PyObject* const* a, size_t) {
  const char* why = WhyNotCompilable(AsNdarray(a[0]));
  return why != nullptr ? PyUnicode_FromString(why) : Py_NewRef(Py_None);
}

PyObject* WhyNotTensor(PyObject* const* a, size_t) {
  if (ReadTensor(a[0])) return Py_NewRef(Py_None);
  return AtPythonBoundary([&] { return PyObject_CallOneArg(TorchSupport("exits.why_left_alone"), a[0]); });
}

PyObject* FitsInt64(PyObject* const* a, size_t) {
  int overflow = 0;
  PyLong_AsLongLongAndOverflow(a[0], &overflow);
  return PyBool_FromLong(overflow == 0);
}

// "self.layers[0]" becomes "self_layers_0".
std::string Identifier(const std::string& source) {
  std::string name;
  for (char c : source) {
    if (absl::ascii_isalnum(c)) name += c;
    if (!absl::ascii_isalnum(c) && !name.empty() && name.back() != '_') name += '_';
  }
  if (name.ends_with('_')) name.pop_back();
  return name.empty() || absl::ascii_isdigit(name[0]) ? "in" + name : name;
}

}  // namespace

Array Trace::AddOutside(Object* object, DType dtype, Shape shape, Strides strides) {
  const int id = static_cast<int>(outside_arrays_.size());
  outside_arrays_.push_back(object);
  std::string name = Identifier(NameOf(object));
  while (!input_names_.insert(name).second) absl::StrAppend(&name, "_", id);
  return arrays_.Outside(id, std::move(name), dtype, std::move(shape), std::move(strides));
}

ArrayValue* Trace::AsArray(Object* object) {
  if (auto* known = object->As<ArrayValue>()) return known->is_tensor() ? nullptr : known;
  if (PyType_IsSubtype(TypeOf(object), &PyArray_Type) == 0 || object->is_new) return nullptr;
  if (object->type != &PyArray_Type) {
    BreakGraph(BreakKind::kArrayKind, NameOf(object),
               absl::StrCat("its type is the subclass `", object->type->tp_name, "`"));
  }
  if (WhyNotCompilable(AsNdarray(object->hint.get())) != nullptr) {
    BreakGraph(BreakKind::kArrayKind, NameOf(object),
               ToUtf8(Fix(Read(WhyNot, {object}, "what keeps $0 out of graphs"))));
  }
  return &AdoptArray(object);
}

ArrayValue* Trace::AsTensor(Object* object) {
  if (auto* known = object->As<ArrayValue>()) return known->is_tensor() ? known : nullptr;
  if (!IsTensorType(TypeOf(object)) || object->is_new) return nullptr;
  if (!IsPlainTensorType(object->type))
    BreakGraph(BreakKind::kTensorKind, NameOf(object),
               absl::StrCat("its type is the subclass `", object->type->tp_name, "`"));
  if (!ReadTensor(object->hint.get()))
    BreakGraph(BreakKind::kTensorKind, NameOf(object),
               ToUtf8(Fix(Read(WhyNotTensor, {object}, "what keeps $0 out of graphs"))));
  ArrayValue& tensor = AdoptArray(object);
  tensor.tie = Tie::kGradient;
  return &tensor;
}

ArrayValue& Trace::AdoptArray(Object* object) {
  ArrayPattern pattern = recorder_.GuardArray(object->reg, object->hint.get());
  const Array array = AddOutside(object, pattern.dtype, std::move(pattern.shape), std::move(pattern.address.strides));
  array.storage->holder = static_cast<int>(pattern.holder);
  return object->payload.emplace<ArrayValue>(ArrayValue{.array = array, .writeable = pattern.writeable});
}

Object* Trace::NewArray(ArrayValue value) {
  CountArrayOperation();
  value.array.storage->is_constant |= value.is_scalar;
  if (value.is_tensor()) {
    Object* tensor = New(TensorType(), std::move(value));
    tensor->cls = Constant(AsObject(TensorType()));
    return tensor;
  }
  PyTypeObject* type = value.is_scalar ? DescrOf(value.array.dtype())->typeobj : &PyArray_Type;
  return New(type, std::move(value));
}

Value Trace::NumberValue(Object* number) {
  PyTypeObject* type = TypeOf(number);
  const DType dtype = DTypeOfScalarType(type).value_or(DTypeOfPythonType(type).value_or(DType::kF64));
  FixUnlessChanging(number);
  if (number->size) {
    if (!number->is_new && !number->size->AsSymbol()) RegisterOf(number);  // Its guard fails on overflow.
    return SizeValue(*number->size);
  }
  if (const Number* computed = number->As<Number>()) return *computed->value;
  if (const ArrayValue* computed = number->As<ArrayValue>()) return arrays_.Read(computed->array);
  if (type == &PyLong_Type && !IsTrue(FoldNative(FitsInt64, {number}, "$0 fits int64"))) {
    BreakGraph(BreakKind::kArrayOperation, "an int of more than 64 bits");
  }
  if (number->is_fixed) return builder().Constant(dtype, ToScalar(number->hint.get(), dtype));
  if (!number_inputs_.contains(number)) {
    number_inputs_[number] = AddOutside(number, dtype, {}, {});
    number_inputs_[number].storage->is_constant = true;
  }
  return arrays_.Read(number_inputs_[number]);
}

void Trace::RequireUntrappedFloatErrors() {
  const Native trapped = [](PyObject* const*, size_t) { return PyBool_FromLong(CurrentErrorModes().are_trapped); };
  if (Fix(Read(trapped, {}, "whether np.errstate traps errors")) == Py_True) BreakGraph(BreakKind::kErrorState);
}

}  // namespace suture
