// Builds functions of Python's `math` and `cmath` that the C library lacks, or that CPython computes in its own way.
//
// Each takes the steps that CPython takes, with strict nodes, and so gives the same bits. That holds only for the usual
// operands. The caller leaves the others to CPython.
#pragma once

#include "ir/graph/builder.h"

namespace suture {

struct Partial {
  Value value;
  Value is_valid;  // This also implies that the value is finite.
};

// These take and give f64.
Partial Gamma(Value x);
Partial LogGamma(Value x);
Partial Norm(absl::Span<const Value> coordinates);
// This is `round(x, digits)`, which rounds the exact decimal expansion. `digits` is from -22 to 22.
Partial RoundToDigits(Value x, int digits);

// These take and give c128. `op` is one of those that `cmath` has.
Partial ComplexFunction(Op op, Value z);
Partial ComplexPower(Value z, Value exponent);
// CPython divides by the denominator of Smith's method, where NumPy multiplies by its reciprocal.
Value ComplexQuotient(Value a, Value b);

}  // namespace suture
