// The variables of a Python frame, by their position in its `co_varnames`.
#pragma once

#include "frontend/python/ref.h"

namespace suture {

class FrameVariables {
 public:
  // The frame must outlive this object. Unless it is given, it is the innermost one of this thread.
  FrameVariables();
  explicit FrameVariables(PyFrameObject* frame);

  // A null value means that the variable is unbound. Both borrow it.
  PyObject* Get(int variable) const;
  void Set(int variable, PyObject* value);

  // The frame must have finished. Once `frame.clear()` has been called on it, no variable may be given a value.
  bool is_cleared() const;
  // A running frame has no object until something asks for one, as `sys._getframe` does. The result is null till then.
  PyFrameObject* object() const;

 private:
  _PyInterpreterFrame* frame_;
};

void SetLineOfFrame(PyFrameObject* frame, int line);

}  // namespace suture
