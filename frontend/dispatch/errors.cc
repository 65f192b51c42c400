#include "frontend/dispatch/errors.h"

#include "frontend/dispatch/python_classes.h"
#include "frontend/python/containers.h"

namespace suture {
namespace {

PyObject* ErrorType(const char* name) { return Import(std::string("suture.errors.") + name); }

// `maker` is a function of `suture._report.journal` that turns the arguments into an exception.
[[noreturn]] void RaiseFrom(const char* maker, const Ref& record, const Ref& count = {}) {
  PyObject* function = Import(std::string("suture._report.journal.") + maker);
  const Ref error = Ref::Checked(PyObject_CallFunctionObjArgs(function, record.get(), count.get(), nullptr));
  PyErr_SetObject(AsObject(Py_TYPE(error.get())), error.get());
  throw PythonError();
}

}  // namespace

Ref ToText(const std::string& text) {
  if (Ref exact = Ref::Steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogatepass"))) return exact;
  PyErr_Clear();
  return Ref::Checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

void RaiseError(const char* type, const std::string& message) {
  PyErr_SetObject(ErrorType(type), ToText(message).get());
  throw PythonError();
}

void RaiseGraphBreakError(const Break& cause, int64_t count) {
  RaiseFrom("graph_break_error", python_classes.cause(cause), ToInt(count));
}

void RaiseRecompileLimitError(const Remark& fallback) {
  RaiseFrom("recompile_limit_error", python_classes.remark(fallback));
}

bool IsSutureError(PyObject* exception) { return PyErr_GivenExceptionMatches(exception, ErrorType("Error")) != 0; }

void Warn(const char* type, const std::string& message) {
  if (PyErr_WarnFormat(ErrorType(type), 1, "%U", ToText(message).get()) < 0) throw PythonError();
}

}  // namespace suture
