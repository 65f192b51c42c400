// Libraries keep their questions about versions and installed packages behind `lru_cache`. Asking again changes only
// what `cache_info` counts, so the guards ask without counting, and the exit counts.
#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

// This traces the call if `callee` is such a function and the arguments are plain values or classes. Otherwise it gives
// null.
Object* CallLibraryCache(Trace& trace, Object* callee, const Arguments& arguments);

// An exit runs this step with such a function and the number of calls that the region has made of it.
PyObject* CountCachedCalls(PyObject* const* operands, size_t count);

}  // namespace suture
