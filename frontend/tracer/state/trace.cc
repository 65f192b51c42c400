#include "frontend/tracer/state/trace.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frontend/guards/describe.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/guards/stamps.h"
#include "frontend/python/deferred_signals.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/state/containers.h"

namespace suture {
namespace {

using Kind = ProgramStep::Kind;

// Whether the tracer keeps state of its own for the object, which all paths to it must then share.
bool IsMutable(PyObject* object) {
  if (PyType_Check(object)) return false;
  return PyDict_Check(object) || PyList_Check(object) || PySet_Check(object) || PyCell_Check(object) ||
         PyContextVar_CheckExact(object) || PyArray_Check(object) || PyExceptionInstance_Check(object) ||
         Py_IS_TYPE(object, DequeType()) || !PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_IMMUTABLETYPE);
}

bool IsSingleton(PyObject* object) { return object == Py_None || object == Py_Ellipsis || object == Py_NotImplemented; }

// Whether a guard on its value also settles which object it is.
bool IsFixedByIdentity(const Object* object) {
  PyObject* hint = object->hint.get();
  return object->is_fixed && (IsSingleton(hint) || PyBool_Check(hint) || PyType_Check(hint) || IsMutable(hint) ||
                              PyCallable_Check(hint) != 0);
}

// Roughly, of a value that a long computation could build up.
int64_t BytesIn(PyObject* value) {
  if (PyUnicode_Check(value)) return PyUnicode_GET_LENGTH(value);
  if (PyLong_Check(value)) return static_cast<int64_t>(_PyLong_NumBits(value) / 8);
  return PyTuple_Check(value) ? 64 * Py_SIZE(value) : PyBytes_Check(value) ? Py_SIZE(value) : 0;
}

[[noreturn]] void ThrowError(PyObject* type) {
  if (type == PyExc_MemoryError || type == PyExc_RecursionError ||
      !PyType_HasFeature(AsType(type), Py_TPFLAGS_IMMUTABLETYPE))
    Fail("this step");
  throw Raised{type};
}

GuardRecorder::Operands RegistersOf(Trace& trace, const Objects& operands) {
  GuardRecorder::Operands registers;
  for (Object* operand : operands) registers.push_back(trace.RegisterOf(operand));
  return registers;
}

}  // namespace

void StopSilently() { throw Stop{Stop::Kind::kSilent, {}}; }

void BreakGraph(BreakKind kind, const std::string& first, const std::string& second) {
  throw Stop{Stop::Kind::kBreak, Break::Of(kind, first, second)};
}

void Fail(const std::string& what) {
  throw Stop{Stop::Kind::kError, Break::Of(BreakKind::kPythonOperation, absl::StrCat(what, " with these operands"))};
}

Arguments Arguments::WithFirst(Object* first) const {
  Arguments longer = *this;
  longer.positional.insert(longer.positional.begin(), first);
  return longer;
}

Arguments Arguments::WithoutFirst() const { return {{positional.begin() + 1, positional.end()}, keywords}; }

Trace::Trace(GuardRecorder& recorder, bool inputs_may_alias, std::optional<GeneratorMaker> generator_maker)
    : recorder_(recorder), arrays_(inputs_may_alias), generator_maker_(generator_maker) {
  shapes().set_assumptions({});
  shapes().OnDeferred([this](const Condition& condition) { Check(ConditionValue(condition)); });
}

ShapeEnv& Trace::shapes() { return recorder_.shapes(); }

Object* Trace::Constant(PyObject* value) {
  const Register reg = recorder_.Constant(value);
  Object*& object = by_register_[reg];
  if (object != nullptr) return object;
  if (const auto same = by_identity_.find(value); same != by_identity_.end()) {
    recorder_.GuardRelation(Kind::kSame, {same->second->reg, reg});
    return object = same->second;
  }
  object =
      &objects_.emplace_back(Object{.hint = Ref::Borrow(value), .reg = reg, .is_fixed = true, .type = Py_TYPE(value)});
  if (IsMutable(value)) by_identity_[value] = real_objects_.emplace_back(object);
  return object;
}

Object* Trace::Int(const SymInt& value) {
  if (!shapes().IsBacked(value)) {
    Object* computed = NewNumber(&PyLong_Type, {});
    computed->size = value;
    return computed;
  }
  const Ref hint = Ref::Checked(PyLong_FromLongLong(shapes().Hint(value)));
  if (value.is_constant()) return Constant(hint);
  return &objects_.emplace_back(Object{.hint = hint, .is_derived = true, .type = &PyLong_Type, .size = value});
}

Object* Trace::Tuple(Objects items) {
  return items.empty() ? Constant(Ref::Checked(PyTuple_New(0))) : New(&PyTuple_Type, Sequence{std::move(items)});
}

Object* Trace::New(PyTypeObject* type, Object::Payload payload) {
  return &objects_.emplace_back(
      Object{.is_new = true, .type = type, .payload = std::move(payload), .origin = UserStep()});
}

Object* Trace::MarkUnbuildable(Object* object) const {
  if (!std::exchange(object->only_cpython_can_build, true)) object->origin = UserStep();
  return object;
}

Object* Trace::Root(int index, bool may_be_null) {
  const size_t known = objects_.size();
  Object* root = Adopt(Ref::Borrow(recorder_.root(index)), index);
  if (objects_.size() > known) root->may_be_null = may_be_null;
  return root;
}

Object* Trace::Adopt(Ref hint, Register reg) {
  const bool is_mutable = hint && IsMutable(hint.get());
  if (const auto same = by_identity_.find(hint.get()); is_mutable && same != by_identity_.end()) {
    recorder_.GuardRelation(Kind::kSame, {reg, same->second->reg});
    return by_register_[reg] = same->second;
  }
  Object* object = &objects_.emplace_back(Object{.hint = std::move(hint), .reg = reg});
  if (is_mutable) by_identity_[object->hint.get()] = real_objects_.emplace_back(object);
  return by_register_[reg] = object;
}

bool Trace::IsNull(Object* object) {
  if (object == nullptr) return true;
  if (const Choice* choice = object->As<Choice>();
      choice != nullptr && std::ranges::count(choice->alternatives, nullptr) != 0)
    Resolve(object);
  const bool is_null = !object->is_new && !object->hint;
  if (std::exchange(object->may_be_null, false)) recorder_.GuardNull(object->reg, is_null);
  return is_null;
}

PyTypeObject* Trace::TypeOf(Object* object) {
  if (object->type != nullptr) return object->type;
  Resolve(object);
  object->type = Py_TYPE(object->hint.get());
  recorder_.GuardExpected(Kind::kType, object->reg, AsObject(object->type));
  object->is_fixed |= IsSingleton(object->hint.get());
  return object->type;
}

Object* Trace::ClassOf(Object* object) {
  if (object->cls != nullptr) return object->cls;
  PyTypeObject* type = TypeOf(object);
  if (PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE)) return object->cls = Constant(AsObject(type));
  // Instances share it, and so the guards on its attributes.
  if (!classes_.contains(type)) classes_[type] = Read(ReadClass, {object}, "type($0)");
  classes_[type]->is_fixed = true;
  return object->cls = classes_[type];
}

bool Trace::Is(Object* a, Object* b) {
  if (a == b) return true;
  if (a->is_new || b->is_new) {
    Resolve(a);
    Resolve(b);
    if ((a->As<Number>() != nullptr || b->As<Number>() != nullptr) && TypeOf(a) == TypeOf(b)) {
      if (a->type != &PyBool_Type) BreakGraph(BreakKind::kDataDependentValue, "`is`");
      return Branch(NumberValue(a) == NumberValue(b));
    }
    // NumPy has only one True and one False.
    const auto is_bool = [&](Object* x) { return TypeOf(x) == &PyBoolArrType_Type; };
    if (is_bool(a->is_new ? a : b) && is_bool(a->is_new ? b : a)) BreakGraph(BreakKind::kDataDependentValue, "`is`");
    return false;
  }
  // The marker is kept nowhere but in the frames of the prelude.
  for (const auto& [marker, other] : {std::pair(a, b), std::pair(b, a)}) {
    if (marker->is_constant() && marker->hint.get() == Exhausted() && other->reg >= recorder_.program().root_count)
      return false;
  }
  if (a->type != nullptr && b->type != nullptr && a->type != b->type) return false;
  if ((a->is_constant() && b->is_constant()) || (IsFixedByIdentity(a) && IsFixedByIdentity(b)))
    return a->hint.get() == b->hint.get();
  const Native is = [](PyObject* const* pair, size_t) { return PyBool_FromLong(pair[0] == pair[1]); };
  return Fix(Read(is, {a, b}, "($0 is $1)")) == Py_True;
}

PyObject* Trace::Fix(Object* object) {
  if (object->is_fixed) return object->hint.get();
  if (object->is_new) {
    if (Object* real = Realize(object)) return Fix(real);
    if (object->is_data()) BreakGraph(BreakKind::kDataDependentValue, "This step");
    BreakGraph(BreakKind::kPythonOperation,
               absl::StrCat("this use of a `", object->type->tp_name, "` made in the region"));
  }
  PyObject* hint = object->hint.get();
  if (object->size) {
    shapes().Specialize(*object->size);
    object->size.reset();
    object->reg = recorder_.Constant(hint);
  } else if (PyTuple_CheckExact(hint)) {
    for (Object* item : Objects(ItemsOf(*this, object))) Fix(item);
  } else if (const std::optional<Objects> parts = PySlice_Check(hint) ? SliceParts(*this, object) : std::nullopt) {
    for (Object* part : *parts) Fix(part);
  } else {
    const bool by_value = !PyType_Check(hint) && !PyBool_Check(hint) && !IsMutable(hint) && IsPure(object);
    recorder_.GuardExpected(by_value ? Kind::kValue : Kind::kIdentity, object->reg, hint);
    // An instance of a Python class can be given another class.
    if (PyType_HasFeature(Py_TYPE(hint), Py_TPFLAGS_IMMUTABLETYPE)) object->type = Py_TYPE(hint);
  }
  object->is_fixed = true;
  return hint;
}

std::string Trace::NameOf(Object* object) const {
  if (object->size) return object->size->ToString(recorder_.shapes().sources());
  return object->is_new ? absl::StrCat("<new ", object->type != nullptr ? object->type->tp_name : "object", ">")
                        : suture::NameOf(recorder_.program(), object->reg);
}

Register Trace::RegisterOf(Object* real) {
  if (real == nullptr) return kNoRegister;
  if (real->is_new) Resolve(real);
  if (real->is_new && real->is_data()) BreakGraph(BreakKind::kDataDependentValue, "This step");
  if (real->is_new) throw std::logic_error(absl::StrCat("a guard needs a new ", real->type->tp_name));
  if (real->size && real->reg == kNoRegister) real->reg = recorder_.Size(*real->size);
  return real->reg;
}

Ref Trace::Evaluate(Native native, const Objects& operands, bool is_guarded) {
  absl::InlinedVector<PyObject*, 4> hints;
  for (Object* operand : operands) hints.push_back(operand != nullptr ? operand->hint.get() : nullptr);
  Ref result = LettingSignalsThrough([&] { return native(hints.data(), hints.size()); });
  PyObject* error = PyErr_Occurred();
  if (result) Charge(BytesIn(result.get()) / 256);
  if (error == nullptr) return result;
  const Ref type = Ref::Borrow(error);
  if (!IsOwnError(native, hints)) throw PythonError();
  PyErr_Clear();
  if (is_guarded) recorder_.GuardRaises(native, RegistersOf(*this, operands), error);
  ThrowError(error);
}

Object* Trace::Record(Native native, const Objects& operands, std::string_view text, bool repeatable) {
  const GuardRecorder::Operands registers = RegistersOf(*this, operands);
  if (const std::optional<Register> reg = repeatable ? recorder_.Find(native, registers) : std::nullopt) {
    const auto known = by_register_.find(*reg);
    return known != by_register_.end() ? known->second : Adopt(recorder_.HintOf(*reg), *reg);
  }
  if (PyObject* error = repeatable ? recorder_.FindError(native, registers) : nullptr) ThrowError(error);
  Ref hint = Evaluate(native, operands, true);
  const Register reg = recorder_.Compute(native, registers, text, repeatable ? &hint : nullptr);
  return Adopt(std::move(hint), reg);
}

Object* Trace::Read(Native native, const Objects& operands, std::string_view text) {
  return Record(native, operands, text, true);
}

Object* Trace::ReadOptional(Native native, const Objects& operands, std::string_view text) {
  Object* result = Read(native, operands, text);
  recorder_.GuardNull(result->reg, !result->hint);
  return result->hint ? result : nullptr;
}

Object* Trace::Perform(Native native, const Objects& operands, std::string_view text) {
  // The guards would do it once, whichever path is taken.
  if (is_forked) BreakGraph(BreakKind::kPythonOperation, "making or changing a set or other Python value on one path");
  return Record(native, operands, text, false);
}

int64_t Trace::UserStep() const {
  int64_t first = step;
  for (auto frame = frames.rbegin(); frame != frames.rend() && frame->code->is_hidden && frame->call_step >= 0;
       ++frame) {
    first = frame->call_step;
  }
  return first;
}

}  // namespace suture
