// Traces calls of a library's `lru_cache` functions, which typically answer questions about versions and installed
// packages. guards/cached_calls.h says how such a call is made.
#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

// Traces the call if `callee` is such a function and the arguments are plain values or classes, or else returns null.
Object* CallLibraryCache(Trace& trace, Object* callee, const Arguments& arguments);

}  // namespace suture
