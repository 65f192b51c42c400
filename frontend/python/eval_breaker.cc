#include "frontend/python/eval_breaker.h"

#include <csignal>

// The public interface can only run signal handlers and give up the GIL, which must wait until a region has made its
// writes. So this file reads CPython's own flags.
#if PY_VERSION_HEX < 0x030D0000
#define Py_BUILD_CORE   // NOLINT(readability-identifier-naming): the name is CPython's.
#undef HAVE_STD_ATOMIC  // C's atomics do not compile as C++.
#undef _PyGC_FINALIZED
#include <internal/pycore_runtime.h>
#endif

namespace suture {

#if PY_VERSION_HEX < 0x030D0000
bool IsSignalPending(PyThreadState* /*thread*/) {
  return __atomic_load_n(&_PyRuntime.ceval.signals_pending._value, __ATOMIC_RELAXED) != 0;
}

bool IsGilWanted(PyThreadState* thread) {
  return __atomic_load_n(&thread->interp->ceval.gil_drop_request._value, __ATOMIC_RELAXED) != 0;
}

void PostponeOtherThreads(PyThreadState* thread) {
  __atomic_store_n(&thread->interp->ceval.gil_drop_request._value, 0, __ATOMIC_RELAXED);
}

// The flag of signals is shared, but only the main thread attends to it.
SignalsHeldBack::SignalsHeldBack() : holds_any_(IsSignalPending(thread_) && _PyOS_IsMainThread() != 0) {
  if (holds_any_) __atomic_store_n(&_PyRuntime.ceval.signals_pending._value, 0, __ATOMIC_RELAXED);
}

SignalsHeldBack::~SignalsHeldBack() {
  if (!holds_any_) return;
  __atomic_store_n(&_PyRuntime.ceval.signals_pending._value, 1, __ATOMIC_RELAXED);
  __atomic_store_n(&thread_->interp->ceval.eval_breaker._value, 1, __ATOMIC_RELAXED);
}
#else
namespace {

constexpr uintptr_t kGilDropRequest = 1U << 0;
constexpr uintptr_t kSignalsPending = 1U << 1;

uintptr_t RequestsTo(PyThreadState* thread) { return __atomic_load_n(&thread->eval_breaker, __ATOMIC_RELAXED); }

}  // namespace

bool IsSignalPending(PyThreadState* thread) { return (RequestsTo(thread) & kSignalsPending) != 0; }

bool IsGilWanted(PyThreadState* thread) { return (RequestsTo(thread) & kGilDropRequest) != 0; }

void PostponeOtherThreads(PyThreadState* thread) {
  __atomic_and_fetch(&thread->eval_breaker, ~kGilDropRequest, __ATOMIC_RELAXED);
}

SignalsHeldBack::SignalsHeldBack() : holds_any_(IsSignalPending(thread_)) {
  if (holds_any_) __atomic_and_fetch(&thread_->eval_breaker, ~kSignalsPending, __ATOMIC_RELAXED);
}

SignalsHeldBack::~SignalsHeldBack() {
  if (holds_any_) __atomic_or_fetch(&thread_->eval_breaker, kSignalsPending, __ATOMIC_RELAXED);
}
#endif

bool HasOtherThreads() {
  const PyThreadState* thread = PyThreadState_Get();
  return thread->prev != nullptr || thread->next != nullptr;
}

void RaiseIfKeyboardInterrupt() {
  const auto handler_of = [](int signal) {
    return Ref::Checked(PyObject_CallFunction(Import("_signal.getsignal"), "i", signal));
  };
  PyObject* raiser = Import("_signal.default_int_handler");
  bool has_own_handler = false;
  for (int signal = 1; signal < NSIG && !has_own_handler; ++signal) {
    const Ref handler = handler_of(signal);
    has_own_handler = handler.get() != raiser && PyCallable_Check(handler.get()) != 0;
  }
  if (!has_own_handler && PyErr_CheckSignals() < 0) throw PythonError();
  // SIGINT is the only signal that CPython lets us take from those that are pending.
  if (handler_of(SIGINT).get() != raiser || PyOS_InterruptOccurred() == 0) return;
  PyErr_SetNone(PyExc_KeyboardInterrupt);
  throw PythonError();
}

}  // namespace suture
