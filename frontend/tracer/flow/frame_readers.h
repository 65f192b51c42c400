// Finds out whether code that runs after a region could see the locals that its trace has unbound.
#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

// Returns whether the rest of the traced frames might call code that inspects its caller's frame. It cannot if each
// frame has only numbers, arrays, and functions such as `print` or NumPy's to work with.
bool MayReachFrameReader(const Trace& trace);

}  // namespace suture
