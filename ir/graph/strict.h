// A *strict* node gives exactly the bits that plain C code gives, whereas an ordinary node may round differently.
//
//   %1: f64[] = log %0 strict            calls the C library's `log`, as Python's `math.log` does
//   %3: f64[] = prod %2 axes(0) strict   multiplies one element after another, and so overflows only where NumPy does
//   %5: f64[] = sum %4 axes(0) strict    adds one element after another, in row-major order
//
// A strict `fallible` reports the errors of all its elements, and not only of those that the graph goes on to read.
#pragma once

#include <cstdint>

#include "ir/graph/op.h"

namespace suture {

// A sum of fewer floats than this always runs from left to right, as NumPy's does.
inline constexpr int64_t kShortestReorderedSum = 8;

// Returns whether kernels compute the op only to within a few ULP, rather than exactly or correctly rounded.
inline bool IsApproximated(Op op, DType dtype) {
  return Info(op).kind == OpKind::kMath || (op == Op::kPow && IsInexact(dtype));
}

inline bool MayBeStrict(Op op, DType dtype) {
  return IsApproximated(op, dtype) || (op == Op::kProd && IsInexact(dtype)) || (op == Op::kSum && IsFloat(dtype)) ||
         op == Op::kFallible;
}

}  // namespace suture
