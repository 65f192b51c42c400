// NumPy warns of errors in elements that the program never reads, as in `(1 / x)[:2]`, which fusion would not compute.
#pragma once

#include "frontend/tracer/trace.h"

namespace suture {

// This leaves a `fallible` node of `graph` strict only if that is cheap or the warning filters call for it, as they do
// whenever a warning may be raised or shown every time. It guards what it has found in the filters.
void DecideOnUnreadErrors(Trace& trace, Graph& graph);
// That guard reads the filters with this function.
PyObject* WantsEveryWarning(PyObject* const* operands, size_t count);

}  // namespace suture
