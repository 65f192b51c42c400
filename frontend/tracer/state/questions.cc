#include "frontend/tracer/state/questions.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontend/guards/describe.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/guards/stamps.h"
#include "frontend/python/eval_breaker.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/trace.h"

namespace suture {
namespace {

using Kind = ProgramStep::Kind;

bool IsSingleton(PyObject* object) { return object == Py_None || object == Py_Ellipsis || object == Py_NotImplemented; }

// Returns whether the object is fixed in a way that also settles its identity, and not only its value.
bool IsFixedByIdentity(const Object* object) {
  PyObject* hint = object->hint.get();
  return object->is_fixed && (IsSingleton(hint) || PyBool_Check(hint) || PyType_Check(hint) || IsMutable(hint) ||
                              PyCallable_Check(hint) != 0);
}

bool MayBeHandle(const Trace& trace, Object* object) {
  if (object->is_new || !trace.handles.are_used()) return object->As<Handle>() != nullptr;
  return object->hint && AskEach(trace.libraries, &ArrayLibrary::IsPlainData, Py_TYPE(object->hint.get()));
}

}  // namespace

bool IsNull(Trace& trace, Object* object) {
  if (object == nullptr) return true;
  if (const Choice* choice = object->As<Choice>();
      choice != nullptr && std::ranges::count(choice->alternatives, nullptr) != 0)
    Resolve(object);
  const bool is_null = !object->is_new && !object->hint;
  if (std::exchange(object->may_be_null, false)) trace.recorder().GuardNull(object->reg, is_null);
  return is_null;
}

PyTypeObject* TypeOf(Trace& trace, Object* object) {
  if (object->type != nullptr) return object->type;
  Resolve(object);
  object->type = Py_TYPE(object->hint.get());
  trace.recorder().GuardExpected(Kind::kType, object->reg, AsObject(object->type));
  object->is_fixed |= IsSingleton(object->hint.get());
  return object->type;
}

Object* ClassOf(Trace& trace, Object* object) {
  if (object->cls != nullptr) return object->cls;
  PyTypeObject* type = TypeOf(trace, object);
  if (PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE)) return object->cls = trace.objects.Constant(AsObject(type));
  if (trace.objects.SharedClass(type) == nullptr)
    trace.objects.SharedClass(type) = trace.reads.Read(ReadClass, {object}, "type($0)");
  object->cls = trace.objects.SharedClass(type);
  object->cls->is_fixed = true;
  return object->cls;
}

bool IsSame(Trace& trace, Object* a, Object* b) {
  if (a == b) return true;
  if (a->is_new || b->is_new) {
    Resolve(a);
    Resolve(b);
    if (MayBeHandle(trace, a) && MayBeHandle(trace, b)) {
      RequireKnownIdentity(a);
      RequireKnownIdentity(b);
    }
    if ((a->As<Number>() != nullptr || b->As<Number>() != nullptr) && TypeOf(trace, a) == TypeOf(trace, b)) {
      if (a->type != &PyBool_Type) BreakGraph(BreakKind::kDataDependentValue, "`is`");
      return trace.Branch(trace.values.NumberValue(a) == trace.values.NumberValue(b));
    }
    // NumPy has only one True and one False, and CPython only one of each common character.
    const PyTypeObject* type = TypeOf(trace, a->is_new ? a : b);
    if ((type == &PyBoolArrType_Type || type == &PyUnicode_Type) && TypeOf(trace, a->is_new ? b : a) == type)
      BreakGraph(BreakKind::kDataDependentValue, "`is`");
    return false;
  }
  // The Exhausted marker is kept nowhere but in the frames of the prelude.
  for (const auto& [marker, other] : {std::pair(a, b), std::pair(b, a)}) {
    if (marker->is_constant() && marker->hint.get() == Exhausted() &&
        other->reg >= trace.recorder().program().root_count)
      return false;
  }
  if (a->type != nullptr && b->type != nullptr && a->type != b->type) return false;
  if ((a->is_constant() && b->is_constant()) || (IsFixedByIdentity(a) && IsFixedByIdentity(b)))
    return a->hint.get() == b->hint.get();
  const Native is = [](PyObject* const* pair, size_t) { return PyBool_FromLong(pair[0] == pair[1]); };
  return Fix(trace, trace.reads.Read(is, {a, b}, "($0 is $1)")) == Py_True;
}

PyObject* Fix(Trace& trace, Object* object) {
  if (object->is_fixed) return object->hint.get();
  if (object->is_new) {
    if (Object* real = trace.folder.Realize(object)) return Fix(trace, real);
    if (object->is_data() || CarrierOf(object) != nullptr) BreakGraph(BreakKind::kDataDependentValue, "This step");
    BreakGraph(BreakKind::kPythonOperation,
               absl::StrCat("this use of a `", object->type->tp_name, "` made in the region"));
  }
  PyObject* hint = object->hint.get();
  if (object->size) {
    trace.shapes().Specialize(*object->size);
    object->size.reset();
    object->reg = trace.recorder().Constant(hint);
  } else if (PyTuple_CheckExact(hint)) {
    for (Object* item : Objects(ItemsOf(trace, object))) Fix(trace, item);
  } else if (const std::optional<Objects> parts = PySlice_Check(hint) ? SliceParts(trace, object) : std::nullopt) {
    for (Object* part : *parts) Fix(trace, part);
  } else {
    const bool by_value = !PyType_Check(hint) && !PyBool_Check(hint) && !IsMutable(hint) && trace.folder.IsPure(object);
    trace.recorder().GuardExpected(by_value ? Kind::kValue : Kind::kIdentity, object->reg, hint);
    // An instance of a Python class can be given another class.
    if (PyType_HasFeature(Py_TYPE(hint), Py_TPFLAGS_IMMUTABLETYPE)) object->type = Py_TYPE(hint);
  }
  object->is_fixed = true;
  return hint;
}

std::string NameOf(Trace& trace, Object* object) {
  if (object->size) return object->size->ToString(trace.recorder().shapes().sources());
  return object->is_new ? absl::StrCat("<new ", object->type != nullptr ? object->type->tp_name : "object", ">")
                        : NameOf(trace.recorder().program(), object->reg);
}

void Resolve(Object* object) {
  if (const Choice* choice = object->As<Choice>()) throw Fork{choice->tag == choice->first_tag, std::nullopt, object};
}

bool HasOtherThreads(Trace& trace) {
  const Native exist = [](PyObject* const*, size_t) { return PyBool_FromLong(HasOtherThreads()); };
  return Fix(trace, trace.reads.Read(exist, {}, "whether there are other threads")) == Py_True;
}

void RequireUntrappedFloatErrors(Trace& trace) {
  const Native trapped = [](PyObject* const*, size_t) { return PyBool_FromLong(CurrentErrorModes().are_trapped); };
  if (Fix(trace, trace.reads.Read(trapped, {}, "whether np.errstate traps errors")) == Py_True)
    BreakGraph(BreakKind::kErrorState);
}

}  // namespace suture
