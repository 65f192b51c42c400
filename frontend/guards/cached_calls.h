// The steps that guards and exits run for a call of a library's `lru_cache` function.
//
// The guards look into the cache without changing it, and the exit makes the calls that the program has reached. So the
// entries, their order and the counts of `cache_info` are as they would be without suture. If an entry is missing, the
// guards *anticipate* its call: they run the function itself, and the program's own call is then given that result.
#pragma once

#include <vector>

#include "frontend/python/ref.h"

namespace suture {

// Returns the function that an `lru_cache` object wraps.
PyObject* FunctionOfCache(PyObject* cache);

// These take the operands of Operation::kCall and Operation::kCallWithNames, and give the *packed call*.
PyObject* PackCachedCall(PyObject* const* operands, size_t count);
PyObject* PackCachedCallWithNames(PyObject* const* operands, size_t count);

// These take a packed call. The first two give bools. A cache is *wasteful* once a call of it has been anticipated that
// the program has then not made.
PyObject* LacksEntry(PyObject* const* operands, size_t count);
PyObject* LacksEntryAndIsWasteful(PyObject* const* operands, size_t count);
PyObject* FindOrAnticipate(PyObject* const* operands, size_t count);

// An exit runs this with a packed call, its result or null if it raises, and how often the region has made it.
PyObject* MakeCachedCall(PyObject* const* operands, size_t count);

struct Anticipation;
// This is null unless the thread has anticipated a call since it last ended a compiled one.
inline thread_local std::vector<Anticipation>* anticipations = nullptr;
// A compiled call ends with this, since a function might give another result by the time the program does call it.
void ForgetAnticipations();

}  // namespace suture
