// Detects and suspends the modes and tools that observe PyTorch's operations.
#pragma once

#include "absl/functional/function_ref.h"
#include "frontend/python/ref.h"

namespace suture {

// Returns whether a `TorchDispatchMode` is active. It may throw PythonError.
bool IsUnderDispatchMode();

// A checkpoint's recomputation must run the same compiled code as the first call, which nothing may have watched.
// WithoutTools hides `call` from debuggers and from the hooks with which modes follow modules. WithoutModes hides it
// from the modes themselves. Both throw PythonError, as `call` may.
void WithoutTools(absl::FunctionRef<void()> call);
void WithoutModes(absl::FunctionRef<void()> call);

}  // namespace suture
