// Questions about PyTorch's saved-tensor hooks, which decide how autograd keeps tensors. All throw PythonError.
#pragma once

#include "absl/functional/function_ref.h"
#include "frontend/python/ref.h"

namespace suture {

// These two run no bytecode, so no other thread or signal handler runs in them.
bool HasSavedTensorHooks();
bool IsInCheckpointScope();

// This decides for one function whether its regions may save tensors through the present hooks.
class HookPolicy {
 public:
  // This gives null if they may, and otherwise what the hooks might do.
  const char* RiskOfSaving(bool is_inside_try);

 private:
  Ref policy_;  // It is a `Policy` of `_prelude/tensors/hooks.py`, once there have been hooks.
};

// Autograd keeps what `action` saves as it is, whatever hooks there are.
void WithoutSavedTensorHooks(absl::FunctionRef<void()> action);

}  // namespace suture
