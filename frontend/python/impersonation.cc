#include "frontend/python/impersonation.h"

#include <cstring>
#include <utility>

namespace suture {
namespace {

static_assert(sizeof(PyMethodObject) <= sizeof(WrapperHead::room));

// Returns null for any other callable, since CPython needs C stack to call that too.
Ref CopyFunctionOrMethod(PyObject* callee) {
  if (PyMethod_Check(callee))
    return Ref::Checked(PyMethod_New(PyMethod_GET_FUNCTION(callee), PyMethod_GET_SELF(callee)));
  if (!PyFunction_Check(callee)) return {};
  Ref copy = Ref::Checked(PyFunction_New(PyFunction_GET_CODE(callee), PyFunction_GET_GLOBALS(callee)));
  if (PyFunction_SetClosure(copy.get(), GetAttribute(callee, "__closure__").get()) < 0) throw PythonError();
  for (const char* name :
       {"__defaults__", "__kwdefaults__", "__name__", "__qualname__", "__module__", "__doc__", "__dict__"}) {
    if (PyObject_SetAttrString(copy.get(), name, GetAttribute(callee, name).get()) < 0) throw PythonError();
  }
  return copy;
}

PyObject*& WeakReferencesOf(PyObject* object) {
  return *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object) + Py_TYPE(object)->tp_weaklistoffset);
}

void ChangeType(PyObject* object, PyTypeObject* type) {
  PyObject* weak_references = std::exchange(WeakReferencesOf(object), nullptr);
  Py_SET_TYPE(object, type);
  WeakReferencesOf(object) = weak_references;
}

void CopyFields(PyObject* to, const PyObject* from, const PyTypeObject* type) {
  std::memcpy(to + 1, from + 1, type->tp_basicsize - sizeof(PyObject));
}

}  // namespace

PyObject* WhileImpersonating(PyObject* wrapper, absl::FunctionRef<PyObject*()> call) {
  const Ref alive = Ref::Borrow(wrapper);
  const Ref copy = CopyFunctionOrMethod(AsWrapper(wrapper)->wrapped);
  PyTypeObject* own_type = Py_TYPE(wrapper);
  if (!copy || !IsWrapperType(own_type)) return call();  // In the second case another thread has come first.

  // The copy lends its references to the wrapper, so the cycle collector must not count them for either.
  PyTypeObject* type = Py_TYPE(copy.get());
  const Ref earlier_copy = Ref::Steal(std::exchange(AsWrapper(wrapper)->lender, Py_NewRef(copy.get())));
  PyObject_GC_UnTrack(wrapper);
  PyObject_GC_UnTrack(copy.get());
  CopyFields(wrapper, copy.get(), type);
  ChangeType(wrapper, type);

  PyObject* result = call();

  // CPython's inline caches may know the wrapper by this version, and would go on calling it as a function.
  if (type == &PyFunction_Type) AsWrapper(wrapper)->room.func_version = 0;
  ChangeType(wrapper, own_type);
  CopyFields(copy.get(), wrapper, type);
  PyObject_GC_Track(copy.get());
  PyObject_GC_Track(wrapper);
  return result;
}

}  // namespace suture
