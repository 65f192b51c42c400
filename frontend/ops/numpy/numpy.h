// Decomposes NumPy's operations into the IR, with NumPy's own rules for dtypes, memory order and errors.
#pragma once

#include "frontend/tracer/state/models.h"

namespace suture::numpy {

// Adds the models of functions, ufuncs and their methods, scalar types, and the methods of arrays and scalars.
void AddModels(ModelTable& table);

// Returns whether the type is `ndarray`, or that of a NumPy scalar of any dtype.
bool IsNumpyType(PyTypeObject* type);
inline bool IsNumpyValue(Trace& trace, Object* object) { return IsNumpyType(TypeOf(trace, object)); }

// Applies an operator or protocol to operands of which one is an ndarray or NumPy scalar, real or computed. It covers
// arithmetic (in place too), comparisons, kNegative, kPositive, kInvert, kAbsolute, kTruth, kLength, kIn, kGetItem and
// kSetItem. The operands are in the order of operations.def. Anything that it cannot compile breaks the graph.
Object* Apply(Trace& trace, Operation operation, const Objects& operands);

// Reads a data attribute of an ndarray or a computed scalar, such as `shape` or `T`. An unknown one breaks the graph.
Object* Attribute(Trace& trace, Object* array, std::string_view name);
// Assigns to `real` or `imag` of an ndarray.
void SetPart(Trace& trace, Object* array, std::string_view name, Object* value);

// Returns the `np.errstate` objects whose blocks are open, the outermost first. Each one's Recipe has an argument for
// each kind of error, which says whether to warn, or is None.
Objects OpenErrorStates(const Trace& trace);

}  // namespace suture::numpy
