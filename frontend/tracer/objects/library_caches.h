// Traces calls of a library's `lru_cache` functions, which typically answer questions about versions and installed
// packages.
//
// The guards look into the cache without changing it, and the exit makes the calls that the program has reached. So the
// entries, their order and the counts of `cache_info` are as they would be without suture. If an entry is missing, the
// guards *anticipate* its call: they run the function itself, and the program's own call is then given that result.
#pragma once

#include <utility>

#include "frontend/tracer/state/trace.h"

namespace suture {

// Traces the call if `callee` is such a function and the arguments are plain values or classes, or else returns null.
Object* CallLibraryCache(Trace& trace, Object* callee, const Arguments& arguments);

// An exit runs this step with a CachedCall's `call`, and the number of times that the region has made it.
PyObject* MakeCachedCall(PyObject* const* operands, size_t count);

// This dict has the thread's anticipated results that no call has taken yet. It is null if there have been none.
inline thread_local PyObject* anticipated_results = nullptr;

// A compiled call ends with this, since the function might give another result by the time the program does call it.
inline void ForgetAnticipatedResults() { Ref::Steal(std::exchange(anticipated_results, nullptr)); }

}  // namespace suture
