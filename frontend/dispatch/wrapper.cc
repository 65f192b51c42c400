#include "frontend/dispatch/wrapper.h"

#include <structmember.h>

#include <cstddef>
#include <vector>

#include "frontend/dispatch/execution.h"
#include "frontend/dispatch/frame_hook.h"
#include "frontend/python/c_stack.h"
#include "frontend/python/impersonation.h"
#include "frontend/python/shutdown.h"

namespace suture {
namespace {

struct Wrapper {
  WrapperHead head;
  vectorcallfunc call;
  PyObject* attributes;
  PyObject* weak_references;
  std::shared_ptr<CompiledFunction>* compiled;
};

Wrapper& Self(PyObject* object) { return *reinterpret_cast<Wrapper*>(object); }

PyObject* Call(PyObject* object, PyObject* const* arguments, size_t count, PyObject* keywords) {
  const Wrapper& self = Self(object);
  const auto call_wrapped = [&] {
    const auto uncompiled = [&] { return PyObject_Vectorcall(self.head.wrapped, arguments, count, keywords); };
    if (IsOutOfStack()) return WhileImpersonating(object, uncompiled);
    if (self.compiled == nullptr) return uncompiled();
    CompiledFunction& compiled = **self.compiled;
    const CompiledFunction::Use use(compiled);
    const auto call = [&] { return CallCompiled(*compiled.cache(), self.head.wrapped, arguments, count, keywords); };
    return HasFrameHook() ? CallWithoutDynamo(call) : call();
  };
  return WithEnoughStack([&] { return ParkingAtShutdown([&] { return AtPythonBoundary(call_wrapped); }); });
}

// Calls a monitored method. In Python this would put a frame below the method, which a warning would then name.
PyObject* CallMonitored(PyObject* object, PyObject* const* arguments, size_t flagged_count, PyObject* keywords) {
  const size_t count = PyVectorcall_NARGS(flagged_count);
  if (count == 0) return Call(object, arguments, flagged_count, keywords);
  return AtPythonBoundary([&] {
    const Ref monitor = GetAttribute(object, "_suture_monitor");
    const Ref compiled =
        Ref::Checked(PyObject_CallMethod(monitor.get(), "compiled", "OO", Self(object).head.wrapped, arguments[0]));
    const uint64_t before = working_calls;
    Ref result = Ref::Checked(compiled.get() == Py_None
                                  ? Call(object, arguments, flagged_count, keywords)
                                  : PyObject_Vectorcall(compiled.get(), arguments + 1, count - 1, keywords));
    std::vector<PyObject*> facts = {monitor.get(), working_calls != before ? Py_True : Py_False, result.get()};
    facts.insert(facts.end(), arguments, arguments + count + (keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0));
    Ref::Checked(PyObject_VectorcallMethod(Intern("learn"), facts.data(), facts.size(), nullptr));
    return result.release();
  });
}

// NewModuleProxy adds these fields at the end of a module proxy.
struct ProxyTail {
  vectorcallfunc call;
  PyObject* const* wrapper;  // This points to the proxy's own `_suture_wrapper` slot.
};

template <typename Field>
Field& FieldAt(PyObject* object, Py_ssize_t offset) {
  return *reinterpret_cast<Field*>(reinterpret_cast<char*>(object) + offset);
}

PyObject* CallProxy(PyObject* proxy, PyObject* const* arguments, size_t count, PyObject* keywords) {
  PyObject* wrapper = *FieldAt<ProxyTail>(proxy, Py_TYPE(proxy)->tp_vectorcall_offset).wrapper;
  if (wrapper == nullptr || !IsWrapperType(Py_TYPE(wrapper)))
    return PyErr_Format(PyExc_TypeError, "this compiled module has lost its wrapper");
  return Call(wrapper, arguments, count, keywords);
}

PyObject* Bind(PyObject* self, PyObject* instance, PyObject* /*owner*/) {
  return instance == nullptr || instance == Py_None ? Py_NewRef(self) : PyMethod_New(self, instance);
}

// A missing attribute comes from the wrapped object, except for `__deepcopy__`, since a copy must be wrapped too.
PyObject* GetOwnOrWrapped(PyObject* self, PyObject* name) {
  PyObject* own = PyObject_GenericGetAttr(self, name);
  if (own != nullptr || PyErr_ExceptionMatches(PyExc_AttributeError) == 0 ||
      PyUnicode_CompareWithASCIIString(name, "__deepcopy__") == 0)
    return own;
  PyErr_Clear();
  return PyObject_GetAttr(Self(self).head.wrapped, name);
}

int SetOwnOrWrapped(PyObject* self, PyObject* name, PyObject* value) {
  PyObject* attributes = Self(self).attributes;
  const bool is_own = attributes != nullptr && PyDict_Contains(attributes, name) == 1;
  return is_own ? PyObject_GenericSetAttr(self, name, value) : PyObject_SetAttr(Self(self).head.wrapped, name, value);
}

// This makes `isinstance` and `inspect` take the wrapper for what it wraps. cloudpickle must not, or it would take the
// wrapper apart as a plain function rather than ask it to reduce itself.
PyObject* ClassOfWrapped(PyObject* self, void* /*unused*/) {
  if (PyObject* caller = PyEval_GetGlobals();
      caller != nullptr && PyDict_GetItemString(caller, "list_registry_pickle_by_value") != nullptr)
    return Py_NewRef(Py_TYPE(self));
  return PyObject_GetAttrString(Self(self).head.wrapped, "__class__");
}

PyObject* CheckInstance(PyObject* self, PyObject* instance) {
  const int answer = PyObject_IsInstance(instance, Self(self).head.wrapped);
  return answer < 0 ? nullptr : PyBool_FromLong(answer);
}

PyObject* SetName(PyObject* self, PyObject* arguments) {
  PyObject* owner = nullptr;
  PyObject* name = nullptr;
  if (PyArg_UnpackTuple(arguments, "__set_name__", 2, 2, &owner, &name) == 0) return nullptr;
  return AtPythonBoundary(
      [&] { return PyObject_CallFunctionObjArgs(Import("suture._compile.name_wrapper"), self, owner, name, nullptr); });
}

PyObject* Represent(PyObject* self) {
  return PyUnicode_FromFormat("<suture.%s of %R>",
                              Self(self).head.wrapping == Wrapping::kDisabled ? "disable" : "compile",
                              Self(self).head.wrapped);
}

PyObject* Reduce(PyObject* self, PyObject* /*unused*/) {
  return AtPythonBoundary([&] { return PyObject_CallOneArg(Import("suture._compile.reduce_wrapper"), self); });
}

PyObject* Copy(PyObject* self, PyObject* /*unused*/) {
  return AtPythonBoundary([&] { return PyObject_CallOneArg(Import("suture._compile.copy_wrapper"), self); });
}

int Traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(Self(self).head.lender);
  Py_VISIT(Self(self).head.wrapped);
  Py_VISIT(Self(self).attributes);
  return 0;
}

void Deallocate(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  Wrapper& self = Self(object);
  PyObject_GC_UnTrack(object);
  if (self.weak_references != nullptr) PyObject_ClearWeakRefs(object);
  Py_XDECREF(self.head.lender);
  Py_XDECREF(self.head.wrapped);
  Py_XDECREF(self.attributes);
  delete self.compiled;
  type->tp_free(object);
  Py_DECREF(type);
}

PyTypeObject* CreateType(const char* name, PyType_Slot own_slot, unsigned flags) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Wrapper, call), READONLY, nullptr},
      {"__dictoffset__", T_PYSSIZET, offsetof(Wrapper, attributes), READONLY, nullptr},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Wrapper, weak_references), READONLY, nullptr},
      {}};
  static PyGetSetDef accessors[] = {{"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr},
                                    {"__class__", ClassOfWrapped, nullptr, nullptr, nullptr},
                                    {}};
  static PyMethodDef methods[] = {{"__reduce__", Reduce, METH_NOARGS, nullptr},
                                  {"__copy__", Copy, METH_NOARGS, nullptr},
                                  {"__instancecheck__", CheckInstance, METH_O, nullptr},
                                  {"__set_name__", SetName, METH_VARARGS, nullptr},
                                  {}};
  PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                         {Py_tp_getattro, reinterpret_cast<void*>(GetOwnOrWrapped)},
                         {Py_tp_setattro, reinterpret_cast<void*>(SetOwnOrWrapped)},
                         {Py_tp_repr, reinterpret_cast<void*>(Represent)},
                         {Py_tp_traverse, reinterpret_cast<void*>(Traverse)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(Deallocate)},
                         {Py_tp_members, members},
                         {Py_tp_getset, accessors},
                         {Py_tp_methods, methods},
                         own_slot,
                         {}};
  flags |= Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION |
           Py_TPFLAGS_IMMUTABLETYPE;
  PyType_Spec spec{name, sizeof(Wrapper), 0, flags, slots};
  return AsType(Ref::Checked(PyType_FromSpec(&spec)).release());
}

}  // namespace

void CreateWrapperTypes() {
  wrapper_type = CreateType("suture._core.FunctionWrapper", {Py_tp_descr_get, reinterpret_cast<void*>(Bind)},
                            Py_TPFLAGS_METHOD_DESCRIPTOR);
  object_wrapper_type = CreateType("suture._core.ObjectWrapper", {}, Py_TPFLAGS_BASETYPE);
}

Ref WrapMonitored(PyObject* method) {
  Ref object = Wrap(method, nullptr, wrapper_type);
  Self(object.get()).head.wrapping = Wrapping::kCompiled;
  Self(object.get()).call = CallMonitored;
  return object;
}

std::shared_ptr<CodeCache> CacheOf(PyObject* object) {
  return IsWrapperType(Py_TYPE(object)) && Self(object).compiled != nullptr ? (*Self(object).compiled)->cache()
                                                                            : nullptr;
}

Ref Wrap(PyObject* callee, std::shared_ptr<CompiledFunction> compiled, PyTypeObject* type) {
  if (!IsWrapperType(type)) {
    PyErr_Format(PyExc_TypeError, "`%s` is not a type of wrapper", type->tp_name);
    throw PythonError();
  }
  type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;  // A subclass does not inherit it.
  Ref object = Ref::Checked(PyType_GenericAlloc(type, 0));
  Wrapper& self = Self(object.get());
  self.head.wrapped = Py_NewRef(callee);
  self.head.wrapping = compiled == nullptr                       ? Wrapping::kDisabled
                       : compiled->cache()->settings().fullgraph ? Wrapping::kFullgraph
                                                                 : Wrapping::kCompiled;
  self.call = Call;
  if (compiled != nullptr) self.compiled = new std::shared_ptr(std::move(compiled));
  return object;
}

// A class statement cannot ask for vectorcall, so the class gets the fields for it before it has any instance.
Ref NewModuleProxy(PyTypeObject* type) {
  if (!PyType_HasFeature(type, Py_TPFLAGS_HAVE_VECTORCALL)) {
    type->tp_vectorcall_offset = type->tp_basicsize;
    type->tp_basicsize += sizeof(ProxyTail);
    type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
  }
  Ref proxy = Ref::Checked(PyType_GenericAlloc(type, 0));
  const Ref slot = GetAttribute(AsObject(type), "_suture_wrapper");
  const Py_ssize_t offset = reinterpret_cast<PyMemberDescrObject*>(slot.get())->d_member->offset;
  FieldAt<ProxyTail>(proxy.get(), type->tp_vectorcall_offset) = {CallProxy, &FieldAt<PyObject*>(proxy.get(), offset)};
  return proxy;
}

}  // namespace suture
