// Queries PyTorch's saved-tensor hooks, which decide how autograd keeps tensors. Everything here may throw PythonError.
#pragma once

#include "absl/functional/function_ref.h"
#include "frontend/python/ref.h"

namespace suture {

// Neither query runs bytecode, so no other thread or signal handler can run during the call. A checkpoint scope is
// defined in `_torch/checkpoints.py`.
bool HasSavedTensorHooks();
bool IsInCheckpointScope();

// A HookPolicy decides for one function whether its regions may save tensors through the present hooks.
class HookPolicy {
 public:
  // A region calls the hooks at its end. `minds_errors` says that it would matter if one raised there, rather than at
  // the step that saves.
  bool Allows(bool minds_errors);

 private:
  Ref policy_;  // It is a `Policy` of `_torch/hooks.py`, or null until hooks are first seen.
};

// Runs `action` so that autograd keeps the tensors that it saves as they are, whatever hooks are installed.
void WithoutSavedTensorHooks(absl::FunctionRef<void()> action);

}  // namespace suture
