// NumPy's operations, as decompositions into the IR with NumPy's own rules for dtypes, memory order and errors.
#pragma once

#include "frontend/tracer/state/models.h"

namespace suture::numpy {

// Functions, ufuncs and their methods, scalar types, and the methods of arrays and scalars.
void AddModels(ModelTable& table);

// Whether it is the type of ndarrays, or of NumPy scalars of any dtype.
bool IsNumpyType(PyTypeObject* type);
inline bool IsNumpyValue(Trace& trace, Object* object) { return IsNumpyType(TypeOf(trace, object)); }

// An operator or protocol with an ndarray or NumPy scalar, real or computed, as an operand: arithmetic (in place too),
// comparisons, kNegative, kPositive, kInvert, kAbsolute, kTruth, kLength, kIn, kGetItem, kSetItem. The operands are in
// the order of operations.def. What it cannot compile breaks.
Object* Apply(Trace& trace, Operation operation, const Objects& operands);

// A data attribute of an ndarray or of a computed scalar, such as `shape` or `T`. What it cannot answer breaks.
Object* Attribute(Trace& trace, Object* array, std::string_view name);
// Assignment to `real` or `imag` of an ndarray.
void SetPart(Trace& trace, Object* array, std::string_view name, Object* value);

// The `np.errstate` objects whose blocks the trace is inside, the outermost first. The arguments of each one's Recipe
// say for each kind of error whether to warn, or are None.
Objects OpenErrorStates(const Trace& trace);

}  // namespace suture::numpy
