// The variables of the innermost Python frame of this thread, by their position in its `co_varnames`.
#pragma once

#include "frontend/python/ref.h"

namespace suture {

class RunningFrame {
 public:
  // The frame must outlive this object.
  RunningFrame();

  // A null value means that the variable is unbound. Both borrow it.
  PyObject* Get(int variable) const;
  void Set(int variable, PyObject* value);

 private:
  _PyInterpreterFrame* frame_;
};

}  // namespace suture
