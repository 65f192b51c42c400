// NumPy warns of errors in elements that the program never reads, as in `(1 / x)[:2]`, which fusion would not compute.
#pragma once

#include "frontend/tracer/trace.h"

namespace suture {

// This leaves a `fallible` node of `graph` strict only if that is cheap or the warning filters call for it, as they do
// whenever a warning may be raised. It guards what it has found in the filters.
void DecideOnUnreadErrors(Trace& trace, Graph& graph);

}  // namespace suture
