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

  // For a finished frame, this says whether `frame.clear()` has been called. No variable may then be given a value.
  bool is_cleared() const;
  // For a running frame, this is null unless something has asked for the frame as an object.
  PyFrameObject* object() const;

 private:
  _PyInterpreterFrame* frame_;
};

void SetLineOfFrame(PyFrameObject* frame, int line);

}  // namespace suture
