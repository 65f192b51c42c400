// Questions about PyTorch's saved-tensor hooks, which decide how autograd keeps tensors. All throw PythonError.
#pragma once

#include "absl/functional/function_ref.h"
#include "frontend/python/ref.h"

namespace suture {

// Neither question runs bytecode, so no other thread or signal handler can come in while it is asked.
bool HasSavedTensorHooks();
bool IsInCheckpointScope();

// This decides for one function whether its regions may save tensors through the present hooks.
class HookPolicy {
 public:
  // A region calls the hooks at its end. `minds_errors` says that it would matter if one raised there, rather than at
  // the step that saves.
  bool Allows(bool minds_errors);

 private:
  Ref policy_;  // It is a `Policy` of `_torch/hooks.py`, once there have been hooks.
};

// Autograd keeps what `action` saves as it is, whatever hooks there are.
void WithoutSavedTensorHooks(absl::FunctionRef<void()> action);

}  // namespace suture
