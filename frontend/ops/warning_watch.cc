#include "frontend/ops/warning_watch.h"

#include <utility>

namespace suture {
namespace {

thread_local bool* has_seen = nullptr;

// Acts as the `match` method of a filter's pattern, and matches every warning of a watched thread.
PyObject* Match(PyObject*, PyObject*) {
  if (has_seen != nullptr) *has_seen = true;
  return PyBool_FromLong(has_seen != nullptr);
}

// These are never freed. They are not local statics, since making them may release the GIL.
struct Shared {
  PyObject* globals = nullptr;           // These are the globals of `warnings`.
  PyObject* context_variable = nullptr;  // From CPython 3.14, each context may have filters of its own.
  PyObject* global_context = nullptr;
  PyObject* filter = nullptr;
} shared;

void FillShared() {
  static PyMethodDef definition{"match", Match, METH_O, nullptr};
  const Ref pattern = Ref::Checked(PyObject_CallNoArgs(Import("types.SimpleNamespace")));
  const Ref match = Ref::Checked(PyCFunction_New(&definition, nullptr));
  if (PyObject_SetAttrString(pattern.get(), "match", match.get()) < 0) throw PythonError();
  Ref filter = Ref::Checked(Py_BuildValue("sOOOi", "ignore", pattern.get(), PyExc_Warning, Py_None, 0));
  PyObject* module = Import("warnings");
  const bool is_per_context = PyObject_HasAttrString(module, "_warnings_context") != 0;
  PyObject* variable = is_per_context ? Import("warnings._warnings_context") : nullptr;
  PyObject* global_context = is_per_context ? Import("_py_warnings._global_context") : nullptr;
  if (shared.filter == nullptr) shared = {PyModule_GetDict(module), variable, global_context, filter.release()};
}

}  // namespace

// This avoids `warnings._get_filters`, since Python code may release the GIL in the middle of a region.
Ref CurrentWarningFilters() {
  static PyObject* const of_module = Intern("filters");
  static PyObject* const of_context = Intern("_filters");
  if (shared.filter == nullptr) FillShared();
  PyObject* found = nullptr;
  if (shared.context_variable != nullptr && PyContextVar_Get(shared.context_variable, nullptr, &found) < 0)
    throw PythonError();
  const Ref context = Ref::Steal(found);
  if (context && context.get() != shared.global_context) return Ref::Checked(PyObject_GetAttr(found, of_context));
  return Ref::Checked(PyObject_GetItem(shared.globals, of_module));
}

WarningWatch::WarningWatch() : filters_(CurrentWarningFilters()) {
  if (PyList_Insert(filters_.get(), 0, shared.filter) < 0) throw PythonError();
  outer_ = std::exchange(has_seen, &has_seen_warning_);
}

WarningWatch::~WarningWatch() {
  ParkIfEnded();
  has_seen = outer_;
  // The last copy is removed, since another thread may have added a user's filter and then a watch of its own.
  for (Py_ssize_t at = PyList_GET_SIZE(filters_.get()) - 1; at >= 0; --at) {
    if (PyList_GET_ITEM(filters_.get(), at) != shared.filter) continue;
    PyList_SetSlice(filters_.get(), at, at + 1, nullptr);
    break;
  }
}

}  // namespace suture
