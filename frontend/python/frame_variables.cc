#include "frontend/python/frame_variables.h"

// The public interface would make a frame object, and before CPython 3.13 a dict, for each step of the interpreter. So
// this file uses CPython's own layout of frames.
#define Py_BUILD_CORE  // NOLINT(readability-identifier-naming): the name is CPython's.
#include <internal/pycore_frame.h>
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe_structs.h>
#include <internal/pycore_stackref.h>
#endif

namespace suture {

#if PY_VERSION_HEX < 0x030D0000
FrameVariables::FrameVariables() : frame_(PyThreadState_Get()->cframe->current_frame) {}
#else
FrameVariables::FrameVariables() : frame_(PyThreadState_Get()->current_frame) {}
#endif

FrameVariables::FrameVariables(PyFrameObject* frame) : frame_(frame->f_frame) {}

PyFrameObject* FrameVariables::object() const { return frame_->frame_obj; }

void SetLineOfFrame(PyFrameObject* frame, int line) { frame->f_lineno = line; }

#if PY_VERSION_HEX < 0x030E0000
bool FrameVariables::is_cleared() const { return frame_->stacktop == 0; }

PyObject* FrameVariables::Get(int variable) const { return frame_->localsplus[variable]; }

void FrameVariables::Set(int variable, PyObject* value) {
  Py_XDECREF(std::exchange(frame_->localsplus[variable], Py_XNewRef(value)));
}
#else
bool FrameVariables::is_cleared() const { return frame_->stackpointer == frame_->localsplus; }

PyObject* FrameVariables::Get(int variable) const { return PyStackRef_AsPyObjectBorrow(frame_->localsplus[variable]); }

void FrameVariables::Set(int variable, PyObject* value) {
  const _PyStackRef reference = value != nullptr ? PyStackRef_FromPyObjectNew(value) : PyStackRef_NULL;
  PyStackRef_XCLOSE(std::exchange(frame_->localsplus[variable], reference));
}
#endif

}  // namespace suture
