#pragma once

#include <cxxabi.h>
#include <unistd.h>

#include "frontend/python/ref.h"

namespace suture {

// At exit, CPython ends a daemon thread that asks for the GIL by unwinding its stack. Destructors would then release
// references without the GIL, so a thread that is ended inside `body` sleeps for good instead.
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
