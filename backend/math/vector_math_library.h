// Says which SLEEF function computes an op, and for which arguments it can be trusted.
#pragma once

#include <limits>
#include <string>

#include "backend/target.h"
#include "ir/graph/op.h"

namespace suture::vector_math {

inline constexpr double kUnlimited = std::numeric_limits<double>::infinity();

// A domain bounds the magnitude of each operand, and of SLEEF's result. Zero and NaN are always inside it.
struct Domain {
  double smallest = 0;
  double largest = kUnlimited;
  double largest_result = kUnlimited;
};

struct SleefFunction {
  std::string symbol;
  int width;
  Domain domain;
};

SleefFunction SleefFunctionFor(Op op, const Target& target, bool is_double);

}  // namespace suture::vector_math
