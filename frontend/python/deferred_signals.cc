#include "frontend/python/deferred_signals.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace suture {
namespace {

struct Signal {
  bool is_diverted = false;
  struct sigaction own_action = {};
  std::atomic<bool> has_come = false;
};

std::array<Signal, NSIG> signals;
std::atomic<int> deferrals = 0;
std::atomic<bool> has_any_come = false;
thread_local bool has_diverted = false;

// This stands in for CPython's handler in C, and may run in any thread.
void Intercept(int number, siginfo_t* info, void* context) {
  Signal& signal = signals[number];
  signal.has_come = true;
  has_any_come = true;
  if (deferrals > 0 || !signal.has_come.exchange(false)) return;
  const struct sigaction& own = signal.own_action;
  if ((own.sa_flags & SA_SIGINFO) != 0) {
    own.sa_sigaction(number, info, context);
  } else {
    own.sa_handler(number);
  }
}

void Divert(int number) {
  struct sigaction action = {};
  sigaction(number, nullptr, &action);
  // A library in C may have reset the signal behind CPython's back. A forked child may find it diverted already.
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN || action.sa_sigaction == Intercept) return;
  signals[number].own_action = action;
  action.sa_sigaction = Intercept;
  action.sa_flags |= SA_SIGINFO;
  signals[number].is_diverted = sigaction(number, &action, nullptr) == 0;
}

void Restore(int number) {
  struct sigaction action = {};
  sigaction(number, nullptr, &action);
  // A handler that was let through may have installed another, which must stay.
  if (action.sa_sigaction == Intercept) sigaction(number, &signals[number].own_action, nullptr);
}

void EndDeferral() {
  if (--deferrals > 0 || !has_any_come.exchange(false)) return;
  for (int number = 1; number < NSIG; ++number) {
    if (signals[number].has_come.exchange(false)) kill(getpid(), number);
  }
}

void RunHandlers() {
  if (PyErr_CheckSignals() < 0) throw PythonError();
}

}  // namespace

DeferredSignals::DeferredSignals()
    : is_in_main_thread_(has_diverted || gettid() == getpid()), is_outermost_(!has_diverted) {
  if (!is_in_main_thread_) return;
  ++deferrals;
  has_diverted = true;
  absl::Cleanup end = [this] { End(); };
  for (int number = 1; is_outermost_ && number < NSIG; ++number) {
    const Ref handler = Ref::Checked(PyObject_CallFunction(Import("_signal.getsignal"), "i", number));
    if (PyCallable_Check(handler.get()) != 0) Divert(number);
  }
  RunHandlers();
  std::move(end).Cancel();
}

DeferredSignals::~DeferredSignals() {
  if (is_in_main_thread_) End();
}

void DeferredSignals::End() {
  EndDeferral();
  has_diverted = !is_outermost_;
  for (int number = 1; is_outermost_ && number < NSIG; ++number) {
    if (std::exchange(signals[number].is_diverted, false)) Restore(number);
  }
}

Ref LettingSignalsThrough(absl::FunctionRef<PyObject*()> call) {
  if (!has_diverted) return Ref::Steal(call());
  Ref result;
  {
    EndDeferral();
    const absl::Cleanup defer = [] { ++deferrals; };
    RunHandlers();
    result = Ref::Steal(call());
  }
  Ref error = PyErr_Occurred() != nullptr ? TakeException() : Ref();
  RunHandlers();
  if (error) RestoreException(std::move(error));
  return result;
}

}  // namespace suture
