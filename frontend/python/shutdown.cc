#include "frontend/python/shutdown.h"

namespace suture {
namespace {

pthread_t exiting_thread;

PyObject* NoteExit(PyObject* /*self*/, PyObject* /*unused*/) {
  exiting_thread = pthread_self();
  is_exiting = true;
  Py_RETURN_NONE;
}

}  // namespace

void WatchForExit() {
  static PyMethodDef definition{"note_exit", NoteExit, METH_NOARGS, nullptr};
  Ref::Checked(
      PyObject_CallOneArg(Import("atexit.register"), Ref::Checked(PyCFunction_New(&definition, nullptr)).get()));
}

// Once CPython has begun to finalize, only the exiting thread can have the GIL.
void ParkUnlessHoldingGil() {
  while (Py_IsInitialized() == 0 && pthread_equal(pthread_self(), exiting_thread) == 0) pause();
}

}  // namespace suture
