// The functions that a region leaves to NumPy without a break: linear algebra, FFTs, sorting, statistics, random draws
// and ufuncs that have no formula.
#pragma once

#include "frontend/tracer/state/models.h"

namespace suture::numpy {

// Comes last: a function that has a model already is called only where that model breaks.
void AddLibraryCalls(ModelTable& table);

// Models what the table cannot list: any ufunc, and `np.random`, which is too slow to import for every program. Null
// for any other callee, which must be fixed.
Object* CallUnlisted(Trace& trace, Object* callee, const Arguments& arguments);

// Imports `np.fft` or `np.random` if that is the attribute. NumPy would at its first use, which would be a break.
void LoadSubmodule(PyObject* module, PyObject* name);

}  // namespace suture::numpy
