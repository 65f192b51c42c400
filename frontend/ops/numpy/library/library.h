// Leaves some functions to NumPy without a graph break: linear algebra, FFTs, sorting, statistics, random draws and
// ufuncs that have no formula.
#pragma once

#include "frontend/tracer/state/models.h"

namespace suture::numpy {

// This must come after the other models, since a function that already has one is called only if that model breaks.
void AddLibraryCalls(ModelTable& table);

// Models what the table cannot list: any ufunc, and `np.random` and `random`, which are too slow to import for every
// program. Returns null for any other callee. The callee must be fixed.
Object* CallUnlisted(Trace& trace, Object* callee, const Arguments& arguments);
// Returns whether CallUnlisted models this function, which is written in Python.
bool IsStepOfPythonRandom(PyObject* function);

// Imports `np.fft` or `np.random` if `name` is one of them. NumPy would import it on first use, which would be a break.
void LoadSubmodule(PyObject* module, PyObject* name);

}  // namespace suture::numpy
