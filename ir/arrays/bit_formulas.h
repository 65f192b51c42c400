// Builds the elementwise functions that work on a number's representation. Each is exact, or rounds only once.
#pragma once

#include "ir/graph/builder.h"

namespace suture {

// Counts the one bits in the magnitude of an integer. The result has the dtype of `x`.
Value CountOnes(Value x);

// Significand and Exponent are C's `frexp`: x is `Significand(x) * 2 ** Exponent(x)`. A zero, an infinity or a NaN has
// the exponent 0.
Value Significand(Value x);
Value Exponent(Value x);
// This is C's `ldexp`. `n` may be any signed integer of at least 16 bits.
Value TimesPowerOfTwo(Value x, Value n);

// Returns the next float after `x` in the direction of `y`, or `y` if they are equal.
Value NextAfter(Value x, Value y);

}  // namespace suture
