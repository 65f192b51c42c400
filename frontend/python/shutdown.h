// Keeps daemon threads from crashing the process at exit. CPython ends such a thread by unwinding its stack when it
// asks for the GIL, and suture parks the thread instead (see ParkIfEnded in ref.h).
#pragma once

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include "frontend/python/ref.h"

namespace suture {

// Registers the `atexit` hook that ParkIfEnded relies on. Call it once. Throws PythonError.
void WatchForExit();

// Runs `body`, and parks the thread if CPython ends it in there. This is for callers that must not be unwound at all.
template <typename Body>
auto ParkingAtShutdown(Body body) {
  try {
    return body();
  } catch (abi::__forced_unwind&) {
    for (;;) pause();
  }
}

// `body` must not throw.
template <typename Body>
void WithoutGil(Body body) {
  PyThreadState* state = PyEval_SaveThread();
  body();
  ParkingAtShutdown([&] { PyEval_RestoreThread(state); });
}

}  // namespace suture
