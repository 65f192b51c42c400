// Reads CPython's pending requests (its "eval breaker"): the signals and the requests for the GIL that its evaluation
// loop would attend to, if it were running.
#pragma once

#include "frontend/python/ref.h"

namespace suture {

// The result may stay true for a while after the handler has run.
bool IsSignalPending(PyThreadState* thread);
// Returns whether another thread has waited longer than the switch interval for the GIL, which `thread` holds.
bool IsGilWanted(PyThreadState* thread);
// Keeps Python code from giving the GIL to a thread that wants it now. That thread will ask again.
void PostponeOtherThreads(PyThreadState* thread);

// The functions above can be called without the GIL, but those below need it.
bool HasOtherThreads();
// Handles pending signals as far as it can without running any of the program's own handlers. Throws PythonError.
void RaiseIfKeyboardInterrupt();

// While a SignalsHeldBack is alive, Python code does not run the handlers of the signals that were pending when it was
// made. It only clears a flag, and so is cheap enough for every exit. A DeferredSignals also stops later signals, at
// the cost of system calls.
class SignalsHeldBack {
 public:
  SignalsHeldBack();
  ~SignalsHeldBack();
  SignalsHeldBack(const SignalsHeldBack&) = delete;
  SignalsHeldBack& operator=(const SignalsHeldBack&) = delete;

 private:
  PyThreadState* thread_ = PyThreadState_Get();
  bool holds_any_;
};

}  // namespace suture
