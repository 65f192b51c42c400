// Emits inline code for the most heavily used functions: exp, log, tanh, sin, cos, hypot and float32 erf.
#pragma once

#include <optional>

#include "backend/math/vector_math_lanes.h"
#include "backend/target.h"
#include "ir/graph/op.h"

namespace suture::vector_math {

// Emits nothing and returns nullopt if `op` is not one of them.
std::optional<Lanes> EmitInline(const Target& target, Op op, absl::Span<const Lanes> operands);

}  // namespace suture::vector_math
