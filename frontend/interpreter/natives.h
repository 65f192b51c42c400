// Implements the operations of operations.def on real objects.
#pragma once

#include "frontend/bytecode/operation.h"
#include "frontend/python/ref.h"

namespace suture {

Native NativeOf(Operation operation);

// Sets the NameError or UnboundLocalError for a variable without a value, and returns null.
PyObject* RaiseUnbound(PyObject* name, bool is_free);

// Exchanges the exception being handled, where None means that there is none. Steals the reference to `exception`, and
// returns a new reference.
PyObject* SwapHandledException(PyObject* exception);

}  // namespace suture
