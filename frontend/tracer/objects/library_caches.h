// Traces calls of a library's `lru_cache` functions, which typically answer questions about versions and installed
// packages. Calling one again changes only the counts of `cache_info`. So the guards call it without counting, and the
// exit adds the counts.
#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

// Traces the call if `callee` is such a function and the arguments are plain values or classes, or else returns null.
Object* CallLibraryCache(Trace& trace, Object* callee, const Arguments& arguments);

// An exit runs this step with such a function and the number of calls that the region has made of it.
PyObject* CountCachedCalls(PyObject* const* operands, size_t count);

}  // namespace suture
