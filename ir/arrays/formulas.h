// Builds the elementwise functions that the array libraries share, from the IR's primitives. The operands of a function
// must have the same dtype, unless it says otherwise.
#pragma once

#include "ir/graph/builder.h"

namespace suture {

inline Value Abs(Value x) { return x.dtype() == DType::kBool ? x : Apply(Op::kAbs, {x}); }
inline Value Sqrt(Value x) { return Apply(Op::kSqrt, {x}); }
inline Value Maximum(Value x, Value y) { return Apply(Op::kMaximum, {x, y}); }
inline Value Minimum(Value x, Value y) { return Apply(Op::kMinimum, {x, y}); }
inline Value Truth(Value x) { return Cast(x, DType::kBool); }

// Turns a symbolic size or index into a value of rank 0.
inline Value SizeValue(Builder& builder, const SymInt& size, DType dtype = DType::kI64) {
  return Cast(builder.Index({}, {{}, size}), dtype);
}

Value IsNan(Value x);
Value IsInfinite(Value x);
Value IsFinite(Value x);
Value SignBit(Value x);
Value Sign(Value x);  // For a complex number, this is the number of magnitude 1 in the same direction.

inline Value Conjugate(Value x) { return IsComplex(x.dtype()) ? Complex(Real(x), -Imag(x)) : x; }
// The result is real, even for a complex operand.
inline Value SquaredMagnitude(Value x) { return IsComplex(x.dtype()) ? Real(x) * Real(x) + Imag(x) * Imag(x) : x * x; }
// The reciprocal of an integer is rounded toward zero, and that of a complex zero is NaN.
Value Reciprocal(Value x);

// FloorDivide and FloorRemainder are Python's `//` and `%`, except that an integer divided by zero gives 0.
Value FloorDivide(Value x, Value y);
Value FloorRemainder(Value x, Value y);

// A small constant exponent becomes multiplications or a division.
Value Power(Value x, Value y);

inline Value Exp(Value x) { return Apply(Op::kExp, {x}); }
Value LogAddExp(Value x, Value y);
Value LogAddExp2(Value x, Value y);

// Computes `x < y`, `x <= y` or `x == y` exactly, even if one operand is an i64 and the other a u64.
Value Compare(Op op, Value x, Value y);

// Returns the position of the first maximum or minimum, counted over `axes` in row-major order. A NaN wins.
Value ArgExtreme(Op reduction, Value x, const Axes& axes);

}  // namespace suture
