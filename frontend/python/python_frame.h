// A PythonFrame is a frame in CPython's own layout, which CPython can inspect but does not run.
//
// Its life cycle is that of CPython's own frames. It has no frame object until something asks for one, as
// `sys._getframe` does. If that object outlives it, the object takes over its contents.
#pragma once

#include "frontend/python/ref.h"

namespace suture {

class PythonFrame {
 public:
  // The free variables get their cells for the frame's whole life, as CPython expects. The other locals start unbound.
  PythonFrame(PyObject* function, PyCodeObject* code);
  ~PythonFrame();
  PythonFrame(const PythonFrame&) = delete;
  PythonFrame& operator=(const PythonFrame&) = delete;

  // A local is known by its position in `co_localsplusnames`. A null value means that it is unbound.
  PyObject* Get(int local) const;
  Ref Exchange(int local, Ref value);
  // The position counts code units, which are two bytes each.
  void MoveTo(int unit);

  // Between Push and Pop the frame is on this thread's stack of frames.
  void Push();
  void Pop();

  // Returns whether the program holds the frame object. A frame that is kept when it is popped still knows its caller.
  bool is_kept() const;
  void ForgetCaller();
  // Returns whether anything has looked at the frame. If not, a new one could take its place.
  bool has_been_seen() const;
  // Returns whether a debugger has set `f_trace` on the frame, and wants this kind of event.
  bool is_traced(int event) const;

  int Traverse(visitproc visit, void* arg) const;

 private:
  PyCodeObject* code_;
  _PyInterpreterFrame* frame_;
};

// Returns a local of a frame that CPython has run, or null if it is unbound.
PyObject* LocalOf(PyFrameObject& frame, int local);

// Returns CPython's count of the calls that are left before the recursion limit.
int& RemainingDepth();
// Takes one from that count, or sets a RecursionError and returns false.
bool TakeDepth();

}  // namespace suture
