#include "frontend/tracer/objects/instances.h"

#include "frontend/python/prelude.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/models.h"

namespace suture {
namespace {

using Args = PyObject* const*;

PyTypeObject* BaseExceptionType() { return AsType(PyExc_BaseException); }

void SetExceptionSlot(Trace& trace, Object* exception, const char* name, Object* value) {
  SetSlot(exception, trace.objects.Constant(_PyType_Lookup(BaseExceptionType(), Intern(name))), value);
}

// An abstract class must raise, and a region could not run an instance's finalizer at the right moment.
PyObject* NeedsCpython(Args a, size_t) {
  PyTypeObject* type = AsType(a[0]);
  return PyBool_FromLong(type->tp_finalize != nullptr || PyType_HasFeature(type, Py_TPFLAGS_IS_ABSTRACT));
}

PyTypeObject* BuiltinBaseOf(PyTypeObject* type) {
  while (!IsBuiltin(type)) type = type->tp_base;
  return type;
}

// Returns the payload that an instance of `base` starts with, or nullopt if that is unknown.
std::optional<decltype(Object::payload)> EmptyPayload(PyTypeObject* base) {
  if (base == &PyList_Type || base == &PyTuple_Type || base == DequeType()) return Sequence{};
  if (base->tp_new == PyDict_Type.tp_new) return Mapping{};
  const bool is_exception =
      base->tp_new == BaseExceptionType()->tp_new || base->tp_new == AsType(PyExc_OSError)->tp_new;
  if (base == &PyBaseObject_Type || is_exception || AsObject(base) == Import("types.SimpleNamespace"))
    return std::monostate{};
  return std::nullopt;
}

PyObject* ReadOwnHandled(Args, size_t) {
  PyObject* exception = PyThreadState_Get()->exc_info->exc_value;
  return Py_NewRef(exception != nullptr ? exception : Py_None);
}

// Reads the exception that is being handled by whatever resumed the running generator.
PyObject* ReadOuterHandled(Args, size_t) {
  for (const _PyErr_StackItem* item = PyThreadState_Get()->exc_info->previous_item; item != nullptr;
       item = item->previous_item) {
    if (item->exc_value != nullptr && item->exc_value != Py_None) return Py_NewRef(item->exc_value);
  }
  return Py_NewRef(Py_None);
}

Object* MarkRaised(Trace& trace, Object* exception) {
  trace.objects.MarkUnbuildable(exception);
  if (trace.handled != nullptr && trace.handled->is_new && trace.handled != exception)
    SetExceptionSlot(trace, exception, "__context__", trace.handled);
  SetExceptionSlot(trace, exception, "__traceback__",
                   trace.objects.MarkUnbuildable(trace.objects.New(&PyTraceBack_Type, Opaque{})));
  return exception;
}

bool HasSlot(const Object* object, const char* name) {
  PyObject* descriptor = _PyType_Lookup(object->type, Intern(name));
  return std::ranges::any_of(object->slots,
                             [&](const Object::Slot& slot) { return slot.descriptor->hint.get() == descriptor; });
}

}  // namespace

Object* Allocate(Trace& trace, PyTypeObject* base, const Arguments& arguments) {
  if (arguments.size() == 0 || arguments[0]->is_new || !IsInstance(trace, arguments[0], &PyType_Type)) return nullptr;
  Object* cls = arguments[0];
  PyTypeObject* type = AsType(Fix(trace, cls));
  auto payload = EmptyPayload(base);
  if (!payload || PyType_IsSubtype(type, base) == 0 || BuiltinBaseOf(type)->tp_new != base->tp_new) return nullptr;
  if (!IsBuiltin(type) &&
      trace.folder.IsTrue(trace.reads.Read(NeedsCpython, {cls}, "whether $0 is abstract or has __del__"))) {
    if (type->tp_finalize == nullptr) StopAtError("making an instance of an abstract class");
    BreakGraph(BreakKind::kPythonOperation, "making an instance of a class with `__del__`");
  }
  const Arguments rest = arguments.WithoutFirst();
  const bool has_more = rest.size() > 0 || !rest.keywords.empty();
  if (base == &PyBaseObject_Type && has_more && (type->tp_new != base->tp_new || type->tp_init == base->tp_init))
    throw Raised{PyExc_TypeError};
  // An error number would make OSError choose a subclass.
  if (base->tp_new == AsType(PyExc_OSError)->tp_new && rest.size() > 1) return nullptr;

  Recipe allocator{trace.objects.Constant(_PyType_Lookup(base, Intern("__new__"))), {cls}};
  if (base == &PyTuple_Type && has_more) {
    if (rest.size() != 1 || !rest.keywords.empty()) return nullptr;
    const Objects* items = PlainItems(trace, rest[0]);
    if (items == nullptr) return CallPrelude(trace, "sequences.allocate_tuple", arguments.positional);
    payload = Sequence{*items};
    allocator.args.push_back(trace.objects.Tuple(*items));
  }
  Object* instance = trace.objects.New(type, *std::move(payload));
  instance->cls = cls;
  instance->allocator = std::move(allocator);
  if (PyExceptionClass_Check(AsObject(type)))
    SetExceptionSlot(trace, instance, "args", trace.objects.Tuple(rest.positional));
  return instance;
}

Object* InitializeException(Trace& trace, Object* wrapper, const Arguments& arguments) {
  Object* exception = arguments[0];
  PyTypeObject* owner = PyDescr_TYPE(wrapper->hint.get());
  if (!exception->allocator || !arguments.keywords.empty()) return nullptr;
  const Objects args = arguments.WithoutFirst().positional;
  if (owner->tp_init != BaseExceptionType()->tp_init) {
    if (args.size() > 1 || PyType_IsSubtype(owner, AsType(PyExc_UnicodeError)) != 0) return nullptr;
    // The exception has fields that are not tracked here, so the exit calls the real `__init__`.
    exception->allocator = Recipe{trace.objects.Constant(Prelude("objects.make_exception")),
                                  {trace.objects.Constant(_PyType_Lookup(owner, Intern("__new__"))), wrapper,
                                   exception->cls, trace.objects.Tuple(args)}};
    if (AsObject(owner) == PyExc_StopIteration)
      SetSlot(exception, trace.objects.Constant(_PyType_Lookup(owner, Intern("value"))),
              args.empty() ? trace.objects.None() : args[0]);
  }
  SetExceptionSlot(trace, exception, "args", trace.objects.Tuple(args));
  return trace.objects.None();
}

void RaiseInstance(Trace& trace, Object* exception, Object* cause) {
  // CPython may have to cut a cycle of `__context__` links when an exception is raised a second time.
  const bool may_cycle = exception->only_cpython_can_build && trace.handled != nullptr && trace.handled->is_new &&
                         trace.handled != exception;
  if (!exception->is_new || may_cycle) StopAtError("`raise`");
  if (cause != nullptr || !HasSlot(exception, "__cause__")) {
    SetExceptionSlot(trace, exception, "__cause__", cause != nullptr ? cause : trace.objects.None());
    SetExceptionSlot(trace, exception, "__suppress_context__", trace.objects.Bool(cause != nullptr));
  }
  throw Thrown{MarkRaised(trace, exception)};
}

Object* UnknownException(Trace& trace, PyObject* type) {
  return MarkRaised(trace, trace.objects.New(AsType(type), Opaque{}));
}

Object* OwnHandledException(Trace& trace) {
  if (trace.handled == nullptr)
    trace.handled = trace.handled_outside = trace.reads.Read(ReadOwnHandled, {}, "sys.exception()");
  return trace.handled;
}

Object* VisibleException(Trace& trace) {
  Object* own = OwnHandledException(trace);
  return IsNone(trace, own) ? trace.reads.Read(ReadOuterHandled, {}, "the caller's sys.exception()") : own;
}

void AddInstanceModels(ModelTable& table) {
  table.Add("sys.exception", WithArity(0, [](Trace& t, const Arguments&) { return VisibleException(t); }));
  table.AddIntrinsic("set_slot", 3, [](Trace& t, const Arguments& a) {
    Fix(t, a[1]);
    SetSlot(a[0], a[1], a[2]);
    return t.objects.None();
  });
  table.AddIntrinsic("emulating", 2, [](Trace& t, const Arguments& a) {
    Object* emulated = t.objects.New(AsType(Fix(t, a[0])), Emulation{a[1]});
    emulated->cls = a[0];
    return t.objects.MarkUnbuildable(emulated);
  });
}

}  // namespace suture
