#pragma once

#include "absl/functional/function_ref.h"
#include "frontend/python/ref.h"

namespace suture {

// This says whether a `TorchDispatchMode` is active. It throws PythonError.
bool IsUnderDispatchMode();

// This hides `call` from debuggers and from PyTorch's modes, so that it can repeat the compiled code of a call which
// they did not see. `call` gives a new reference or null with an error, and so does this. It throws PythonError.
PyObject* WithoutObservers(absl::FunctionRef<PyObject*()> call);

}  // namespace suture
