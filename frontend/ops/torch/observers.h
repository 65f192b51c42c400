#pragma once

#include "absl/functional/function_ref.h"
#include "frontend/python/ref.h"

namespace suture {

// This says whether a `TorchDispatchMode` is active. It throws PythonError.
bool IsUnderDispatchMode();

// These hide `call`, so that it can repeat the compiled code of a call which nothing watched. The first hides it from
// debuggers and from the hooks with which modes follow modules, and the second from the modes themselves. They throw
// PythonError, as `call` may.
void WithoutTools(absl::FunctionRef<void()> call);
void WithoutModes(absl::FunctionRef<void()> call);

}  // namespace suture
