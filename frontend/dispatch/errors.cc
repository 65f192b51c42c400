#include "frontend/dispatch/errors.h"

namespace suture {
namespace {

PyObject* ErrorType(const char* name) { return Import(std::string("suture.errors.") + name); }

}  // namespace

Ref ToText(const std::string& text) {
  return Ref::Checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

Ref ToTuple(const Break& cause) {
  const Ref stack = Ref::Checked(PyList_New(0));
  for (const Location& at : cause.stack) {
    const Ref entry =
        Ref::Checked(Py_BuildValue("OiiO", ToText(at.filename).get(), at.line, at.column, ToText(at.function).get()));
    if (PyList_Append(stack.get(), entry.get()) < 0) throw PythonError();
  }
  return Ref::Checked(Py_BuildValue("sOsO", cause.code(), ToText(cause.reason).get(), cause.hint(), stack.get()));
}

void RaiseError(const char* type, const std::string& message) {
  PyErr_SetObject(ErrorType(type), ToText(message).get());
  throw PythonError();
}

void RaiseGraphBreakError(const Break& cause) {
  PyErr_SetObject(ErrorType("GraphBreakError"), ToTuple(cause).get());
  throw PythonError();
}

bool IsSutureError(PyObject* exception) { return PyErr_GivenExceptionMatches(exception, ErrorType("Error")) != 0; }

void Warn(const char* type, const std::string& message) {
  if (PyErr_WarnFormat(ErrorType(type), 1, "%U", ToText(message).get()) < 0) throw PythonError();
}

}  // namespace suture
