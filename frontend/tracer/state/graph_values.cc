#include "frontend/tracer/state/graph_values.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/wide_integers.h"
#include "frontend/tracer/state/trace.h"
#include "ir/graph/counted_loop.h"
#include "ir/graph/printer.h"

namespace suture {
namespace {

constexpr int64_t kTypicalInteger = 1024;

PyObject* WhyNot(PyObject* const* a, size_t) {
  const char* why = WhyNotCompilable(AsNdarray(a[0]));
  return why != nullptr ? PyUnicode_FromString(why) : Py_NewRef(Py_None);
}

PyObject* FitsInt64(PyObject* const* a, size_t) {
  int overflow = 0;
  PyLong_AsLongLongAndOverflow(a[0], &overflow);
  return PyBool_FromLong(overflow == 0);
}

}  // namespace

Object* CarrierOf(Object* object) {
  const Recipe* recipe = object->As<Recipe>();
  return recipe != nullptr && recipe->is_guise ? recipe->args[0] : nullptr;
}

bool CarriesArray(Object* object) {
  Object* carrier = CarrierOf(object);
  const ArrayValue* array = carrier != nullptr ? carrier->As<ArrayValue>() : nullptr;
  return carrier != nullptr && carrier->is_new && (array == nullptr || !array->is_scalar);
}

Value GraphValues::SizeValue(const SymInt& size) { return trace_.builder().Index({}, {{}, size}); }

ArrayValue* GraphValues::AsArray(Object* object) {
  if (auto* known = object->As<ArrayValue>()) return known->is_tensor() ? nullptr : known;
  if (PyType_IsSubtype(TypeOf(trace_, object), &PyArray_Type) == 0) return nullptr;
  if (object->As<Handle>() != nullptr) {
    // An operator has given this array, so only a later region can have it as an input.
    for (const auto& library : trace_.libraries) library->NoteRead(object);
    throw Stop{Stop::Kind::kSilent, {}, object->origin};
  }
  if (object->is_new && CarrierOf(object) == nullptr) return nullptr;
  if (object->type != &PyArray_Type) {
    BreakGraph(BreakKind::kArrayKind, NameOf(trace_, object),
               absl::StrCat("its type is the subclass `", object->type->tp_name, "`"));
  }
  if (object->is_new) BreakGraph(BreakKind::kArrayKind, NameOf(trace_, object), kNotOfNumbers);
  if (WhyNotCompilable(AsNdarray(object->hint.get())) != nullptr) {
    BreakGraph(BreakKind::kArrayKind, NameOf(trace_, object),
               ToUtf8(Fix(trace_, trace_.reads.Read(WhyNot, {object}, "what keeps $0 out of graphs"))));
  }
  return &AdoptArray(object);
}

std::optional<SymInt> GraphValues::AsSize(Object* object) {
  PyTypeObject* type = TypeOf(trace_, object);
  if ((type == &PyLongLongArrType_Type || type == &PyULongLongArrType_Type) && CarrierOf(object) != nullptr)
    return AsSize(CarrierOf(object));
  if (const ArrayValue* array = AsArray(object);
      array != nullptr && array->array.rank() == 0 && IsInteger(array->array.dtype())) {
    if (const auto known = trace_.path.sizes.find(object); known != trace_.path.sizes.end()) return known->second;
    const std::optional<SymInt> size = AsSize(Item(trace_.arrays().Read(array->array)));
    if (array->is_scalar) trace_.path.sizes[object] = *size;
    return size;
  }
  if (type != &PyLong_Type) {
    const bool is_subclass = PyType_HasFeature(type, Py_TPFLAGS_LONG_SUBCLASS) && type != &PyBool_Type;
    if (object->is_new || !(is_subclass || (IsPureType(type) && PyType_IsSubtype(type, &PyIntegerArrType_Type) != 0)))
      return std::nullopt;
    const Native index = [](PyObject* const* a, size_t) { return PyNumber_Index(a[0]); };
    object = object->is_fixed ? trace_.folder.FoldNative(index, {object}, "")
                              : trace_.reads.Read(index, {object}, "int($0)");
  }
  if (IsWide(object)) return Narrow(trace_, object);
  trace_.folder.FixUnlessChanging(object);
  if (std::optional<SymInt> size = KnownSize(object)) return size;
  int overflow = 0;
  const int64_t hint = PyLong_AsLongLongAndOverflow(object->hint.get(), &overflow);
  if (overflow != 0 || hint < -kLargestSymbol || hint > kLargestSymbol) {
    Fix(trace_, object);
    BreakGraph(BreakKind::kPythonOperation, "an index or size beyond 2**60");
  }
  return object->size = trace_.recorder().BindSymbol(object->reg, hint);
}

Value GraphValues::NumberValue(Object* number) {
  PyTypeObject* type = TypeOf(trace_, number);
  const DType dtype = DTypeOfScalarType(type).value_or(DTypeOfPythonType(type).value_or(DType::kF64));
  trace_.folder.FixUnlessChanging(number);
  if (number->size) {
    if (!number->is_new && !number->size->AsSymbol()) trace_.reads.RegisterOf(number);  // Its guard fails on overflow.
    return SizeValue(*number->size);
  }
  if (IsWide(number)) return SizeValue(Narrow(trace_, number));
  if (const Number* computed = number->As<Number>()) return *computed->value;
  if (const ArrayValue* computed = number->As<ArrayValue>()) return trace_.arrays().Read(computed->array);
  if (type == &PyLong_Type && !trace_.folder.IsTrue(trace_.folder.FoldNative(FitsInt64, {number}, "$0 fits int64"))) {
    BreakGraph(BreakKind::kArrayOperation, "an int of more than 64 bits");
  }
  if (number->is_fixed) return trace_.builder().Constant(dtype, ToScalar(number->hint.get(), dtype));
  if (!number_inputs_.contains(number)) {
    number_inputs_[number] = AddOutside(number, dtype, {}, {});
    number_inputs_[number].storage->is_constant = true;
  }
  return trace_.arrays().Read(number_inputs_[number]);
}

Value GraphValues::ConditionValue(const Condition& condition) {
  return suture::ConditionValue(trace_.builder(), condition);
}

Object* GraphValues::NewArray(ArrayValue value) {
  trace_.CountArrayOperation();
  value.array.storage->is_constant |= value.is_scalar;
  PyTypeObject* type = AskEach(trace_.libraries, &ArrayLibrary::TypeFor, value);
  Object* array = trace_.objects.New(type, std::move(value));
  // ClassOf would have the guards read a mutable class from the object, which a new one does not allow.
  if (!IsBuiltin(type)) array->cls = trace_.objects.Constant(AsObject(type));
  return array;
}

Object* GraphValues::NewGuise(PyTypeObject* type, PyObject* maker, Objects arguments) {
  Object* guise = trace_.objects.New(type, Recipe{trace_.objects.Constant(maker), std::move(arguments), true});
  guise->cls = trace_.objects.Constant(AsObject(type));
  return guise;
}

Object* GraphValues::WithCarrier(Object* guise, Object* carrier) {
  Recipe recipe = *guise->As<Recipe>();
  recipe.args[0] = carrier;
  return NewGuise(guise->type, recipe.callee->hint.get(), std::move(recipe.args));
}

Object* GraphValues::Item(Value value) {
  const DType dtype = value.dtype();
  if (IsComplex(dtype)) return trace_.objects.NewNumber(&PyComplex_Type, {Cast(value, DType::kC128)});
  if (IsFloat(dtype)) return trace_.objects.NewNumber(&PyFloat_Type, {Cast(value, DType::kF64)});
  const std::optional<Scalar> constant = value.AsConstant();
  if (dtype == DType::kBool)
    return constant ? trace_.objects.Bool(constant->as_int() != 0) : trace_.objects.NewNumber(&PyBool_Type, {value});
  if (dtype == DType::kU64) return trace_.objects.NewNumber(&PyLong_Type, {value});
  const int64_t highest = Scalar::Highest(dtype).as_int();
  return trace_.objects.Int(
      BindSize(value, {Scalar::Lowest(dtype).as_int(), highest}, std::min(kTypicalInteger, highest)));
}

Object* GraphValues::TruthOf(const Condition& condition) {
  if (const std::optional<bool> known = trace_.shapes().TryDecide(condition)) return trace_.objects.Bool(*known);
  return trace_.objects.NewNumber(&PyBool_Type, {ConditionValue(condition), condition});
}

SymInt GraphValues::BindSize(Value value, Range range, int64_t typical, std::string_view noun) {
  value = Cast(value, DType::kI64);
  if (const std::optional<Scalar> constant = value.AsConstant()) return constant->as_int();
  const int symbol = static_cast<int>(trace_.shapes().hints().size());
  const int line = value.node().position.line;
  BindSymbol(value, symbol);
  return trace_.shapes().CreateUnbacked(range, std::clamp(typical, range.low, range.high),
                                        absl::StrCat("<", std::string(noun), " on line ", line, ">"));
}

ArrayValue& GraphValues::AdoptArray(Object* object) {
  ArrayPattern pattern = trace_.recorder().GuardArray(object->reg, object->hint.get());
  const Array array = AddOutside(object, pattern.dtype, std::move(pattern.shape), std::move(pattern.address.strides));
  array.storage->array_kind = static_cast<int>(pattern.array_kind);
  return object->payload.emplace<ArrayValue>(ArrayValue{.array = array, .writeable = pattern.writeable});
}

Array GraphValues::AddOutside(Object* object, DType dtype, Shape shape, Strides strides) {
  const int id = static_cast<int>(outside_arrays_.size());
  outside_arrays_.push_back(object);
  std::string name = Identifier(NameOf(trace_, object));
  while (!input_names_.insert(name).second) absl::StrAppend(&name, "_", id);
  return trace_.arrays().Outside(id, std::move(name), dtype, std::move(shape), std::move(strides));
}

}  // namespace suture
