// Keeps torch.compile from capturing suture's own Python frames.
//
// Below a function that torch.compile has wrapped, Dynamo's frame hook is offered every new frame. It would try to
// compile those of the prelude.
#pragma once

#include "absl/functional/function_ref.h"
#include "frontend/python/ref.h"

namespace suture {

// Returns whether any tool has replaced CPython's frame evaluator.
inline bool HasFrameHook() {
  static PyInterpreterState* const interpreter = PyInterpreterState_Main();
  return _PyInterpreterState_GetEvalFrameFunc(interpreter) != _PyEval_EvalFrameDefault;
}

// Makes the call as `torch.compiler.disable` would. Throws PythonError, and passes on what `call` gives or throws.
PyObject* CallWithoutDynamo(absl::FunctionRef<PyObject*()> call);

}  // namespace suture
