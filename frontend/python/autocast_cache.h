// Gives access to PyTorch's cache of the casts that autocast has made, which its Python interface does not expose.
#pragma once

#include "frontend/python/ref.h"
#include "ir/graph/dtype.h"

namespace suture {

// Returns what autocast would pass to an operator in place of a CPU tensor, and caches it as autocast would. `dtype` is
// kBF16 or kF16. Throws PythonError.
Ref CachedCast(PyObject* tensor, DType dtype);

}  // namespace suture
