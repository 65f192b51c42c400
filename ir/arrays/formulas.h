// Elementwise functions that array libraries share, in terms of the IR's primitives. Operands have one dtype.
#pragma once

#include "ir/graph/builder.h"

namespace suture {

inline Value Abs(Value x) { return x.dtype() == DType::kBool ? x : Apply(Op::kAbs, {x}); }
inline Value Sqrt(Value x) { return Apply(Op::kSqrt, {x}); }
inline Value Maximum(Value x, Value y) { return Apply(Op::kMaximum, {x, y}); }
inline Value Minimum(Value x, Value y) { return Apply(Op::kMinimum, {x, y}); }
inline Value Truth(Value x) { return Cast(x, DType::kBool); }

// A size or index as a value of rank 0.
inline Value SizeValue(Builder& builder, const SymInt& size, DType dtype = DType::kI64) {
  return Cast(builder.Index({}, {{}, size}), dtype);
}

Value IsNan(Value x);
Value IsInfinite(Value x);
Value IsFinite(Value x);
Value SignBit(Value x);
Value Sign(Value x);  // Of a complex number, the one of magnitude 1 in its direction.

inline Value Conjugate(Value x) { return IsComplex(x.dtype()) ? Complex(Real(x), -Imag(x)) : x; }
// A real value.
inline Value SquaredMagnitude(Value x) { return IsComplex(x.dtype()) ? Real(x) * Real(x) + Imag(x) * Imag(x) : x * x; }
// Of an integer, it is rounded toward zero. Of a complex zero, it is NaN.
Value Reciprocal(Value x);

// Python's `//` and `%`. An integer divided by zero gives 0.
Value FloorDivide(Value x, Value y);
Value FloorRemainder(Value x, Value y);

// Multiplies or divides where the exponent is a small constant.
Value Power(Value x, Value y);

inline Value Exp(Value x) { return Apply(Op::kExp, {x}); }
Value LogAddExp(Value x, Value y);
Value LogAddExp2(Value x, Value y);

// `x < y`, `x <= y` or `x == y` by true value, also where one is a signed and the other an unsigned 64-bit integer.
Value Compare(Op op, Value x, Value y);

// The position of the first maximum or minimum, where NaN wins, counted over `axes` in row-major order.
Value ArgExtreme(Op reduction, Value x, const Axes& axes);

}  // namespace suture
