// Defines the steps that guards and exits run for a call of a library's `lru_cache` function.
//
// A region takes such a call only if the cache has an entry for it, so the function itself never runs out of turn. The
// guards read the entry without changing the cache, and the exit makes the calls that the program has reached.
#pragma once

#include "frontend/python/ref.h"

namespace suture {

// A *packed call* is a tuple of the cache, its positional arguments, its keyword arguments and their key.
// PackCachedCall makes one from the operands of Operation::kCall.
PyObject* PackCachedCall(PyObject* const* operands, size_t count);
// PackCachedCallWithNames makes one from the operands of Operation::kCallWithNames.
PyObject* PackCachedCallWithNames(PyObject* const* operands, size_t count);

// Returns the cached result of a packed call, or null with no error if the cache has no entry for it.
PyObject* FindCachedResult(PyObject* const* operands, size_t count);

// An exit runs this step with a packed call and the number of times that the region has made it.
PyObject* MakeCachedCall(PyObject* const* operands, size_t count);

}  // namespace suture
