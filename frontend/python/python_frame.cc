#include "frontend/python/python_frame.h"

// The public interface can neither set a frame's position nor put it on a thread's stack.
#define Py_BUILD_CORE  // NOLINT(readability-identifier-naming): the name is CPython's.
#include <internal/pycore_frame.h>
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe_structs.h>
#include <internal/pycore_stackref.h>
#endif

#include <algorithm>
#include <cstddef>
#include <cstring>

namespace suture {
namespace {

#if PY_VERSION_HEX >= 0x030E0000
using Slot = _PyStackRef;
PyObject* Peek(Slot slot) { return PyStackRef_AsPyObjectBorrow(slot); }
Slot ToSlot(Ref value) { return value ? PyStackRef_FromPyObjectSteal(value.release()) : PyStackRef_NULL; }
Ref FromSlot(Slot slot) { return Ref::Steal(Peek(slot) != nullptr ? PyStackRef_AsPyObjectSteal(slot) : nullptr); }
void EmptyStack(_PyInterpreterFrame& frame, int locals) { frame.stackpointer = frame.localsplus + locals; }
#else
using Slot = PyObject*;
PyObject* Peek(Slot slot) { return slot; }
Slot ToSlot(Ref value) { return value.release(); }
Ref FromSlot(Slot slot) { return Ref::Steal(slot); }
void EmptyStack(_PyInterpreterFrame& frame, int locals) { frame.stacktop = locals; }
#endif

#if PY_VERSION_HEX >= 0x030D0000
_PyInterpreterFrame*& InnermostFrame() { return PyThreadState_Get()->current_frame; }
_Py_CODEUNIT*& PositionOf(_PyInterpreterFrame& frame) { return frame.instr_ptr; }
Slot CodeOf(_PyInterpreterFrame& frame) { return frame.f_executable; }
void SetCode(_PyInterpreterFrame& frame, Slot code) { frame.f_executable = code; }
#else
_PyInterpreterFrame*& InnermostFrame() { return PyThreadState_Get()->cframe->current_frame; }
_Py_CODEUNIT*& PositionOf(_PyInterpreterFrame& frame) { return frame.prev_instr; }
Slot CodeOf(_PyInterpreterFrame& frame) { return AsObject(frame.f_code); }
void SetCode(_PyInterpreterFrame& frame, Slot code) { frame.f_code = reinterpret_cast<PyCodeObject*>(code); }
#endif

#if PY_VERSION_HEX >= 0x030C0000
Slot FunctionOf(_PyInterpreterFrame& frame) { return frame.f_funcobj; }
void SetFunction(_PyInterpreterFrame& frame, Slot function) { frame.f_funcobj = function; }
#else
Slot FunctionOf(_PyInterpreterFrame& frame) { return AsObject(frame.f_func); }
void SetFunction(_PyInterpreterFrame& frame, Slot function) {
  frame.f_func = reinterpret_cast<PyFunctionObject*>(function);
}
#endif

size_t BytesOfFrame(const PyCodeObject& code) {
  return offsetof(_PyInterpreterFrame, localsplus) + code.co_nlocalsplus * sizeof(Slot);
}

void HandOver(const _PyInterpreterFrame& frame, const PyCodeObject& code, PyFrameObject& object) {
  object.f_frame = static_cast<_PyInterpreterFrame*>(std::memcpy(object._f_frame_data, &frame, BytesOfFrame(code)));
  object.f_frame->owner = FRAME_OWNED_BY_FRAME_OBJECT;
  EmptyStack(*object.f_frame, code.co_nlocalsplus);
  if (PyObject_GC_IsTracked(AsObject(&object)) == 0) PyObject_GC_Track(&object);
}

}  // namespace

// The frame cannot lie in its object from the start, since greenlet uses that space while the frame is on a stack.
PythonFrame::PythonFrame(PyObject* function, PyCodeObject* code)
    : code_(code), frame_(new(operator new(BytesOfFrame(*code) + sizeof(Slot))) _PyInterpreterFrame{}) {
  SetFunction(*frame_, ToSlot(Ref::Borrow(function)));
  SetCode(*frame_, ToSlot(Ref::Borrow(AsObject(code))));
  frame_->f_globals = reinterpret_cast<PyFunctionObject*>(function)->func_globals;
  frame_->f_builtins = reinterpret_cast<PyFunctionObject*>(function)->func_builtins;
  frame_->owner = FRAME_OWNED_BY_THREAD;
  std::fill_n(frame_->localsplus, code->co_nlocalsplus, ToSlot({}));
  EmptyStack(*frame_, code->co_nlocalsplus);
  for (int cell = 0; cell < code->co_nfreevars; ++cell) {
    Exchange(code->co_nlocalsplus - code->co_nfreevars + cell,
             Ref::Borrow(PyTuple_GET_ITEM(PyFunction_GET_CLOSURE(function), cell)));
  }
}

PythonFrame::~PythonFrame() {
  ParkIfEnded();
  if (PyFrameObject* object = std::exchange(frame_->frame_obj, nullptr)) {
    HandOver(*frame_, *code_, *object);
    Py_DECREF(object);
  } else {
    for (int local = 0; local < code_->co_nlocalsplus; ++local) FromSlot(frame_->localsplus[local]);
    Py_XDECREF(frame_->f_locals);
    FromSlot(FunctionOf(*frame_));
    FromSlot(CodeOf(*frame_));
  }
  operator delete(frame_);
}

PyObject* PythonFrame::Get(int local) const { return Peek(frame_->localsplus[local]); }

Ref PythonFrame::Exchange(int local, Ref value) {
  return FromSlot(std::exchange(frame_->localsplus[local], ToSlot(std::move(value))));
}

// The position is clamped because CPython ignores a frame that has not reached the first instruction of its body.
void PythonFrame::MoveTo(int unit) {
  PositionOf(*frame_) =
      reinterpret_cast<_Py_CODEUNIT*>(code_->co_code_adaptive) + std::max(unit, code_->_co_firsttraceable);
}

void PythonFrame::Push() {
  ForgetCaller();
  frame_->previous = std::exchange(InnermostFrame(), frame_);
}

// A generator has no caller between its resumptions.
void PythonFrame::Pop() {
  if (is_kept() && (code_->co_flags & (CO_GENERATOR | CO_COROUTINE)) == 0)
    frame_->frame_obj->f_back = PyFrame_GetBack(frame_->frame_obj);
  InnermostFrame() = std::exchange(frame_->previous, nullptr);
}

bool PythonFrame::is_kept() const { return frame_->frame_obj != nullptr && Py_REFCNT(frame_->frame_obj) > 1; }

bool PythonFrame::has_been_seen() const { return frame_->frame_obj != nullptr || frame_->f_locals != nullptr; }

bool PythonFrame::is_traced(int event) const {
  const PyFrameObject* object = frame_->frame_obj;
  return object != nullptr && object->f_trace != nullptr && (event != PyTrace_LINE || object->f_trace_lines != 0);
}

void PythonFrame::ForgetCaller() {
  if (frame_->frame_obj != nullptr) Py_CLEAR(frame_->frame_obj->f_back);
}

int PythonFrame::Traverse(visitproc visit, void* arg) const {
  Py_VISIT(Peek(FunctionOf(*frame_)));
  Py_VISIT(frame_->f_locals);
  Py_VISIT(frame_->frame_obj);
  for (int local = 0; local < code_->co_nlocalsplus; ++local) Py_VISIT(Get(local));
  return 0;
}

PyObject* LocalOf(PyFrameObject& frame, int local) { return Peek(frame.f_frame->localsplus[local]); }

#if PY_VERSION_HEX >= 0x030C0000
int& RemainingDepth() { return PyThreadState_Get()->py_recursion_remaining; }

bool TakeDepth() {
  const bool has_room = RemainingDepth() > 0;
  if (has_room) {
    --RemainingDepth();
  } else {
    PyErr_SetString(PyExc_RecursionError, "maximum recursion depth exceeded");
  }
  return has_room;
}
#else
int& RemainingDepth() { return PyThreadState_Get()->recursion_remaining; }

bool TakeDepth() { return Py_EnterRecursiveCall("") == 0; }
#endif

}  // namespace suture
