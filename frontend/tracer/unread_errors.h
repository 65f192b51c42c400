// Decides whether to compute elements only for their warnings. NumPy warns of errors in elements that the program never
// reads, as in `(1 / x)[:2]`, and which fusion would therefore not compute.
#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

// Leaves each `fallible` node of `graph` strict, unless that is costly and the filters ignore every such warning. It
// guards what it has found in the filters.
void DecideOnUnreadErrors(Trace& trace, Graph& graph);
// The guard of DecideOnUnreadErrors reads the filters with this function.
PyObject* WantsAnyWarning(PyObject* const* operands, size_t count);

}  // namespace suture
