#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

// This is false if the rest of each frame has only numbers, arrays, and functions such as `print` or NumPy's to work
// with. No code that inspects its caller can then be reached.
bool MayReachFrameReader(const Trace& trace);

}  // namespace suture
