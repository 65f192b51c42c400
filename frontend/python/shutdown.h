#pragma once

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include "frontend/python/ref.h"

namespace suture {

// Call once, for ParkIfEnded. Throws PythonError.
void WatchForExit();

// A daemon thread that CPython ends inside `body` sleeps for good. This is for callers that may not be unwound at all.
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
