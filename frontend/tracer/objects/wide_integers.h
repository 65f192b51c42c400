// Traces Python's arithmetic on ints that do not fit a signed integer of 64 bits, as generators and hashes have them.
//
// Such a *wide* int has no size, and takes one of two forms. An *unsigned* one is a u64 value. A *deferred* one is an
// operation that has not been performed, since a modulus or a mask is about to shorten its result:
//
//   (state * A + C) & MASK     only the low 64 bits of the product and the sum are computed
//   (state * A + C) % M        the product becomes a `mulmod`, and the sum is one of residues
//
// An exit computes a deferred int with Python's own. Any other use *narrows* a wide int, under a check that it fits.
#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

inline bool IsWide(Object* object) {
  return object->type == &PyLong_Type && object->As<Number>() != nullptr && !object->size;
}
inline bool IsDeferred(Object* object) { return IsWide(object) && !object->As<Number>()->operands.empty(); }

// Returns whether an int is unsigned, or is a real one that is too large for a size and fits a u64.
bool NeedsUnsigned(Trace& trace, Object* integer);

// Returns the `%`, `&` or `>>` to which the program takes the result of the current instruction, if that is
// `operation`, through nothing but arithmetic that can be deferred.
std::optional<Operation> NextShortening(const Trace& trace, Operation operation);
// Returns the result of `+`, `-`, `*`, `<<`, `^`, `|`, `~` or a small constant power as a wide int, or else null.
Object* Defer(Trace& trace, Operation operation, const Objects& operands);

// Traces an operator of which an operand is wide, or is a real int that cannot be a size. Returns null for any other,
// and if the operands have to be narrowed.
Object* ComputeWithWide(Trace& trace, Operation operation, const Objects& operands);
// Returns the size that equals an int or a bool, which may be of any form. It breaks for a real int beyond 64 bits.
SymInt Narrow(Trace& trace, Object* integer);
// Works like GraphValues::NumberValue, but gives a u64 for an int that is unsigned, or is real and needs one.
Value ExactValue(Trace& trace, Object* integer);

}  // namespace suture
