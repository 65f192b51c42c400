// NumPy's handling of floating-point errors: `np.errstate` in traced code, and the modes that folding runs under.
#pragma once

#include "frontend/tracer/models.h"

namespace suture::numpy {

// Natives that call their first argument with the others, whatever modes the program has set.
PyObject* CallIgnoringFloatErrors(PyObject* const* args, size_t count);
PyObject* CallRaisingFloatErrors(PyObject* const* args, size_t count);
// The values of `keywords`, a tuple of names or null, follow the first `count` arguments.
PyObject* CallIgnoringFloatErrorsWithKeywords(PyObject* const* args, size_t count, PyObject* keywords);

void AddErrorState(ModelTable& table);

}  // namespace suture::numpy
