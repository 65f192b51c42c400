// Elementwise functions of how a number is represented. Each is exact, or rounds once.
#pragma once

#include "ir/graph/builder.h"

namespace suture {

// The number of ones in the magnitude of an integer, in the same dtype.
Value CountOnes(Value x);

// C's `frexp`: x is `Significand(x) * 2 ** Exponent(x)`. A zero, an infinity or a NaN has the exponent 0.
Value Significand(Value x);
Value Exponent(Value x);
// C's `ldexp`. `n` is any signed integer of at least 16 bits.
Value TimesPowerOfTwo(Value x, Value n);

// The neighbour of `x` on the side of `y`, or `y` if they are equal.
Value NextAfter(Value x, Value y);

}  // namespace suture
