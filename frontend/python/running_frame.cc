#include "frontend/python/running_frame.h"

// The public interface would make a frame object, and before CPython 3.13 a dict, for each step of the interpreter. So
// this file uses CPython's own layout of frames.
#define Py_BUILD_CORE  // NOLINT(readability-identifier-naming): the name is CPython's.
#if PY_VERSION_HEX < 0x030E0000
#include <internal/pycore_frame.h>
#else
#include <internal/pycore_interpframe_structs.h>
#include <internal/pycore_stackref.h>
#endif

namespace suture {

#if PY_VERSION_HEX < 0x030D0000
RunningFrame::RunningFrame() : frame_(PyThreadState_Get()->cframe->current_frame) {}
#else
RunningFrame::RunningFrame() : frame_(PyThreadState_Get()->current_frame) {}
#endif

#if PY_VERSION_HEX < 0x030E0000
PyObject* RunningFrame::Get(int variable) const { return frame_->localsplus[variable]; }

void RunningFrame::Set(int variable, PyObject* value) {
  Py_XDECREF(std::exchange(frame_->localsplus[variable], Py_XNewRef(value)));
}
#else
PyObject* RunningFrame::Get(int variable) const { return PyStackRef_AsPyObjectBorrow(frame_->localsplus[variable]); }

void RunningFrame::Set(int variable, PyObject* value) {
  const _PyStackRef reference = value != nullptr ? PyStackRef_FromPyObjectNew(value) : PyStackRef_NULL;
  PyStackRef_XCLOSE(std::exchange(frame_->localsplus[variable], reference));
}
#endif

}  // namespace suture
