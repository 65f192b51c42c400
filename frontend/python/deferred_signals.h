// Keeps the program's signal handlers out of the Python code that suture calls while it compiles. A handler would run
// under the tracer's modes there, and its exception could leave those set, or be taken for the library's own.
#pragma once

#include "absl/functional/function_ref.h"
#include "frontend/python/ref.h"

namespace suture {

// While a DeferredSignals is alive in the main thread, the signals that have a handler in Python wait. The constructor
// first runs the handlers of those that are already pending, and so may throw PythonError.
class DeferredSignals {
 public:
  DeferredSignals();
  ~DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;

 private:
  void End();

  bool is_in_main_thread_;
  bool is_outermost_;
};

// Lifts the innermost deferral around a call that may take any time, and runs the handlers that are due. Returns the
// result of `call`, which is null with an error set if that fails. A handler's error is thrown as PythonError unless it
// comes out of `call`.
Ref LettingSignalsThrough(absl::FunctionRef<PyObject*()> call);

}  // namespace suture
