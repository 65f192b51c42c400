// Traces Python's arithmetic on numbers that the graph computes.
//
// Ints are 64 bits wide there, apart from those of wide_integers.h. Where Python would need more, raise, or give
// another type, a check takes a side exit.
#pragma once

#include "frontend/tracer/state/trace.h"
#include "ir/arrays/special_formulas.h"

namespace suture {

inline bool IsComputedNumber(Object* object) { return object->As<Number>() != nullptr; }
// Returns whether the type is exactly bool, int, float or complex.
bool IsPythonNumber(Trace& trace, Object* object);
// Returns whether an int's hint lies within kAnyInteger, so that it can be a size without a graph break.
bool IsModerate(const Object* integer);
// Takes a side exit unless the size is within kAnyInteger.
void RequireModerate(Trace& trace, const SymInt& size);
// Takes a side exit unless the value is valid.
Value Checked(Trace& trace, const Partial& partial);

// Traces a unary or binary operator, or kTruth. An operation that it does not support is a graph break.
Object* ComputeWithNumbers(Trace& trace, Operation operation, const Objects& operands);
// Traces an operator whose result is an int, under checks that it and the operands fit a size.
SymInt ComputeNarrow(Trace& trace, Operation operation, const Objects& operands);
// Traces `+`, `-`, `*`, `<<` or `**` on two ints as if they were signed integers of 64 bits, which wrap around.
Object* ComputeWrapping(Trace& trace, Operation operation, Object* a, Object* b);

}  // namespace suture
