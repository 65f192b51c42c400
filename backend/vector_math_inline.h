// The functions that are hot enough to be inline polynomials: exp, log, tanh, sin and cos.
#pragma once

#include <optional>

#include "backend/target.h"
#include "backend/vector_math_lanes.h"
#include "ir/op.h"

namespace suture::vector_math {

// Emits nothing, and returns nothing, if `op` is not one of them.
std::optional<Lanes> EmitInline(const Target& target, Op op, Lanes x);

}  // namespace suture::vector_math
