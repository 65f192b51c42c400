// Tells `_torch/checkpoints.py` about the calls and regions that run under PyTorch's non-reentrant `checkpoint`. That
// module explains why. These functions may throw PythonError.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "frontend/python/ref.h"

namespace suture {

// Returns false if no thread has a checkpoint that is running or awaits its backward pass. It is cheap enough for every
// call, and the functions below may be called only if it is true.
bool MayBeCheckpointed();

// `call` holds the callee and then its arguments. `body` makes the call, and returns a new reference or null with an
// error.
PyObject* WithinCheckpointScope(absl::Span<PyObject* const> call, PyObject* keywords,
                                absl::FunctionRef<PyObject*()> body);

// This must be asked just before each region runs.
bool CheckpointsAllowRegion();
// Returns whether a region must run now although a mode is active, because the call that is being recomputed had no
// mode.
bool RegionsHideFromModes();

// This must be asked after a region from which the interpreter goes on. If a recomputation has all that it needs, this
// returns the exception with which the checkpoint stops it, and otherwise null. It throws nothing.
Ref StopOfRecomputation();

}  // namespace suture
