#include "frontend/python/impersonation.h"

#include <cstring>
#include <utility>
#include <vector>

#include "frontend/python/containers.h"

namespace suture {
namespace {

static_assert(sizeof(PyMethodObject) <= sizeof(WrapperHead::room));

// A function or method with the same fields as another, which a wrapper can borrow.
class CallableCopy {
 public:
  explicit CallableCopy(PyObject* original) : original_(original) {
    if (PyMethod_Check(original))
      object_ = Ref::Checked(PyMethod_New(PyMethod_GET_FUNCTION(original), PyMethod_GET_SELF(original)));
    if (!PyFunction_Check(original)) return;
    object_ = Ref::Checked(PyFunction_New(PyFunction_GET_CODE(original), PyFunction_GET_GLOBALS(original)));
    if (PyFunction_SetClosure(get(), GetAttribute(original, "__closure__").get()) < 0) throw PythonError();
    for (const char* name : {"__code__", "__defaults__", "__kwdefaults__", "__dict__"}) Take(Intern(name));
    for (PyObject* name : ItemsOf(Import("functools.WRAPPER_ASSIGNMENTS"))) Take(name);
  }

  // Returns null for any other callable, since CPython needs C stack to call that too.
  PyObject* get() const { return object_.get(); }

  // Gives the original what the program has assigned to the copy's attributes.
  void WriteBack() const {
    for (const auto& [name, taken] : attributes_) {
      const Ref value = Ref::Checked(PyObject_GetAttr(get(), name));
      if (value.get() != taken.get() && PyObject_SetAttr(original_, name, value.get()) < 0) throw PythonError();
    }
  }

 private:
  void Take(PyObject* name) {
    const Ref& value = attributes_.emplace_back(name, Ref::Checked(PyObject_GetAttr(original_, name))).second;
    if (PyObject_SetAttr(get(), name, value.get()) < 0) throw PythonError();
  }

  PyObject* original_;
  Ref object_;
  std::vector<std::pair<PyObject*, Ref>> attributes_;
};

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
  const CallableCopy copy(AsWrapper(wrapper)->wrapped);
  PyTypeObject* own_type = Py_TYPE(wrapper);
  if (copy.get() == nullptr || !IsWrapperType(own_type))
    return call();  // In the second case another thread has come first.

  // The copy lends its references to the wrapper, so the cycle collector must not count them for either.
  PyTypeObject* type = Py_TYPE(copy.get());
  const Ref earlier_copy = Ref::Steal(std::exchange(AsWrapper(wrapper)->lender, Py_NewRef(copy.get())));
  PyObject_GC_UnTrack(wrapper);
  PyObject_GC_UnTrack(copy.get());
  CopyFields(wrapper, copy.get(), type);
  ChangeType(wrapper, type);

  Ref result = Ref::Steal(call());

  // CPython's inline caches may know the wrapper by this version, and would go on calling it as a function.
  if (type == &PyFunction_Type) AsWrapper(wrapper)->room.func_version = 0;
  ChangeType(wrapper, own_type);
  CopyFields(copy.get(), wrapper, type);
  PyObject_GC_Track(copy.get());
  PyObject_GC_Track(wrapper);
  Ref error = result ? Ref() : TakeException();
  copy.WriteBack();
  if (error) RestoreException(std::move(error));
  return result.release();
}

}  // namespace suture
