#include "frontend/ops/warning_filters.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "frontend/ops/warning_watch.h"

namespace suture {
namespace {

enum FilterField : uint8_t { kAction, kMessage, kCategory, kModule, kLine, kFieldCount };

WarningAction ActionOf(PyObject* filter) {
  PyObject* name = PyTuple_GET_ITEM(filter, kAction);
  const Py_UCS4 initial = PyUnicode_Check(name) && PyUnicode_GET_LENGTH(name) > 0 ? PyUnicode_READ_CHAR(name, 0) : 'e';
  if (initial == 'i') return WarningAction::kIgnore;
  return initial == 'e'   ? WarningAction::kRaise
         : initial == 'a' ? WarningAction::kShowAlways
                          : WarningAction::kShowOnce;
}

// Visits the filters whose category covers RuntimeWarning, in order, until `visit` returns true.
bool FindFilter(absl::FunctionRef<bool(PyObject*)> visit) {
  const Ref filters = CurrentWarningFilters();
  for (Py_ssize_t i = 0; PyList_Check(filters.get()) && i < PyList_GET_SIZE(filters.get()); ++i) {
    const Ref filter = Ref::Borrow(PyList_GET_ITEM(filters.get(), i));
    if (!PyTuple_Check(filter.get()) || PyTuple_GET_SIZE(filter.get()) != kFieldCount) continue;
    PyObject* category = PyTuple_GET_ITEM(filter.get(), kCategory);
    const bool applies = category == PyExc_Warning || category == PyExc_RuntimeWarning || category == PyExc_Exception;
    if (applies && visit(filter.get())) return true;
  }
  return false;
}

bool Matches(PyObject* pattern, PyObject* text) {
  if (pattern == Py_None) return true;
  if (PyUnicode_Check(pattern)) return PyUnicode_Compare(pattern, text) == 0;
  return PyObject_IsTrue(Ref::Checked(PyObject_CallMethod(pattern, "match", "O", text)).get()) == 1;
}

bool IsForAnyLine(PyObject* filter) { return PyObject_Not(PyTuple_GET_ITEM(filter, kLine)) == 1; }

PyObject* ModuleOf(PyObject* globals) {
  static PyObject* const key = Intern("__name__");
  PyObject* name = PyDict_GetItem(globals, key);
  return name != nullptr && PyUnicode_Check(name) ? name : Intern("<string>");
}

}  // namespace

void RuntimeWarning::PlaceAt(PyFrameObject* frame) {
  filename = reinterpret_cast<PyCodeObject*>(Ref::Steal(AsObject(PyFrame_GetCode(frame))).get())->co_filename;
  line = PyFrame_GetLineNumber(frame);
  globals = Ref::Steal(PyFrame_GetGlobals(frame)).get();
}

WarningAction RuntimeWarning::Action() const {
  WarningAction action = WarningAction::kShowOnce;
  FindFilter([&](PyObject* filter) {
    PyObject* pattern = PyTuple_GET_ITEM(filter, kMessage);
    const bool applies = (IsForAnyLine(filter) || PyLong_AsLong(PyTuple_GET_ITEM(filter, kLine)) == line) &&
                         Matches(PyTuple_GET_ITEM(filter, kModule), ModuleOf(globals)) &&
                         Matches(pattern, Ref::Checked(PyUnicode_FromString(message.c_str())).get());
    if (applies) action = ActionOf(filter);
    return applies;
  });
  return action;
}

void RuntimeWarning::Give() const {
  static PyObject* const key = Intern("__warningregistry__");
  const Ref registry = Ref::Checked(Py_XNewRef(PyDict_SetDefault(globals, key, Ref::Checked(PyDict_New()).get())));
  const Ref text = Ref::Checked(PyUnicode_FromString(message.c_str()));
  const Ref module = Ref::Borrow(ModuleOf(globals));
  if (PyErr_WarnExplicitObject(PyExc_RuntimeWarning, text.get(), filename, line, module.get(), registry.get()) < 0)
    throw PythonError();
}

// Every call that writes to an array asks this, so the answer is cached until the filters change.
WarningAction StrictestWarningAction() {
  static PyObject* known_filters = nullptr;
  static WarningAction known_action;
  const Ref filters = CurrentWarningFilters();
  if (!PyList_Check(filters.get())) return WarningAction::kShowOnce;
  const auto items = [](PyObject* all) { return absl::MakeConstSpan(PySequence_Fast_ITEMS(all), Py_SIZE(all)); };
  if (known_filters != nullptr && items(known_filters) == items(filters.get())) return known_action;
  WarningAction strictest = WarningAction::kIgnore;
  const bool has_catch_all = FindFilter([&](PyObject* filter) {
    strictest = std::max(strictest, ActionOf(filter));
    return PyTuple_GET_ITEM(filter, kMessage) == Py_None && PyTuple_GET_ITEM(filter, kModule) == Py_None &&
           IsForAnyLine(filter);
  });
  known_action = has_catch_all ? strictest : std::max(strictest, WarningAction::kShowOnce);
  Py_XSETREF(known_filters, Ref::Checked(PyList_AsTuple(filters.get())).release());
  return known_action;
}

// Python stamps each registry of shown warnings with the version of its filters, and exposes that in no other way.
int64_t WarningEpoch() {
  static PyObject* const registry = Ref::Checked(PyDict_New()).release();
  const WarningWatch silence;
  if (PyErr_WarnExplicit(PyExc_RuntimeWarning, "", "", 0, "", registry) < 0) throw PythonError();
  PyObject* version = PyDict_GetItemString(registry, "version");
  return version != nullptr ? PyLong_AsLongLong(version) : 0;
}

}  // namespace suture
