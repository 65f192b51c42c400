// A frame in CPython's own layout, which CPython can look at but does not run.
//
// It has the life of one that CPython makes. It has no frame object until something asks for one, as `sys._getframe`
// does. If that object outlives it, the object takes over its contents.
#pragma once

#include "frontend/python/ref.h"

namespace suture {

class PythonFrame {
 public:
  // Its free variables have their cells for good, as CPython expects. The other locals start unbound.
  PythonFrame(PyObject* function, PyCodeObject* code);
  ~PythonFrame();
  PythonFrame(const PythonFrame&) = delete;
  PythonFrame& operator=(const PythonFrame&) = delete;

  // A local is known by its position in `co_localsplusnames`. A null value means that it is unbound.
  PyObject* Get(int local) const;
  Ref Exchange(int local, Ref value);
  // The position counts code units, which are two bytes each.
  void MoveTo(int unit);

  // Between these two it is the innermost frame of this thread, or the caller of others.
  void Push();
  void Pop();

  // Whether the program holds its frame object. One that is kept when it is popped goes on knowing its caller.
  bool is_kept() const;
  void ForgetCaller();
  // Otherwise nothing has looked at it, and a new one could take its place.
  bool has_been_seen() const;
  // This says whether a debugger has set `f_trace` on it, and wants this kind of event.
  bool is_traced(int event) const;

  int Traverse(visitproc visit, void* arg) const;

 private:
  PyCodeObject* code_;
  _PyInterpreterFrame* frame_;
};

// This counts down to the recursion limit.
int& RemainingDepth();
// This takes one from that count, or sets a RecursionError and gives false.
bool TakeDepth();

}  // namespace suture
