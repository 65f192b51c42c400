// Libraries keep their questions about versions and installed packages behind `lru_cache`. Asking again changes only
// what `cache_info` counts, so the guards ask without counting, and the exit counts.
#pragma once

#include "frontend/tracer/trace.h"

namespace suture {

// Null unless `callee` is such a function, and the arguments are plain values or classes.
Object* CallLibraryCache(Trace& trace, Object* callee, const Arguments& arguments);

// The operands are such a function and a number.
PyObject* CountCachedCalls(PyObject* const* operands, size_t count);

}  // namespace suture
