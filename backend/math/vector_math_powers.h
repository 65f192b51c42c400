// Emits `pow`, with a few multiplications in place of the general function wherever the exponent allows.
#pragma once

#include <optional>

#include "backend/math/vector_math_lanes.h"
#include "backend/target.h"

namespace suture::vector_math {

// Equal operands give equal bits, whether or not the exponent is a constant. `general` emits the library's function.
Lanes EmitPower(const Target& target, Lanes base, Lanes exponent, absl::FunctionRef<Lanes()> general);

// Computes the C library's `pow` of doubles, usually without the call. Returns nullopt unless the exponent is a
// constant that allows that.
std::optional<Lanes> EmitStrictPower(const Target& target, Lanes base, Lanes exponent);

}  // namespace suture::vector_math
