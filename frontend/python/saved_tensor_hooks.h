// Questions about PyTorch's saved-tensor hooks, which decide how autograd keeps tensors. All throw PythonError.
#pragma once

#include "absl/functional/function_ref.h"

namespace suture {

// These two run no bytecode, so no other thread or signal handler runs in them.
bool HasSavedTensorHooks();
bool IsInCheckpointScope();

// `_prelude/tensors/hooks.py` explains why no region may save tensors through such hooks.
bool HooksMayRepeatCalls();

// Autograd keeps what `action` saves as it is, whatever hooks there are.
void WithoutSavedTensorHooks(absl::FunctionRef<void()> action);

}  // namespace suture
