// Traces the methods of packed containers, and the functions of `heapq`.
#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

// Returns whether only the graph knows an index, a slice or a key.
bool DependsOnData(Object* key);

// Returns null unless the callee is such a method and its container is packed. Throws Retrace if it should be.
Object* CallOnPacked(Trace& trace, PyObject* callee, const Arguments& arguments);

// Returns the item at an int that is not negative, or null if there is none. The container must be packed.
Object* NextInPacked(Trace& trace, Object* sequence, Object* index);

}  // namespace suture
