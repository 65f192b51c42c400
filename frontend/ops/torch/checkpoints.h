// Tells `_torch/checkpoints.py`, which explains why, about the calls and regions that run under PyTorch's
// non-reentrant `checkpoint`. These functions throw PythonError.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "frontend/python/ref.h"

namespace suture {

// This is cheap enough for every call. It is false if no thread has a checkpoint that is running or awaits its
// backward pass, and the functions below may be called only if it is true.
bool MayBeCheckpointed();

// `call` has the callee and then its arguments. `body` makes the call, and gives a new reference or null with an error.
PyObject* WithinCheckpointScope(absl::Span<PyObject* const> call, PyObject* keywords,
                                absl::FunctionRef<PyObject*()> body);

// This must be asked just before each region runs.
bool CheckpointsAllowRegion();
// This says whether a region must run now although a mode is active, since the call that is being repeated had none.
bool RegionsHideFromModes();

// This must be asked after a region from which the interpreter goes on. If a recomputation has all that it needs, it
// gives the exception with which the checkpoint stops that, and otherwise null. It throws nothing.
Ref StopOfRecomputation();

}  // namespace suture
