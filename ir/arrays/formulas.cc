#include "ir/arrays/formulas.h"

#include <algorithm>
#include <limits>
#include <numbers>

namespace suture {
namespace {

Value Bool(Value like, bool value) {
  return like.builder().Constant(DType::kBool, Scalar::FromInt(DType::kBool, value ? 1 : 0));
}

Value CopySign(Value x, Value y) { return Apply(Op::kCopySign, {x, y}); }

// Returns whether the truncating division that left the remainder `rest` rounded up.
Value RoundedUp(Value rest, Value divisor) { return (rest != 0) & ((rest < 0) != (divisor < 0)); }

// Returns `z / abs(z)`. If the magnitude is infinite, the result lies on an axis, unless both parts are infinite.
Value Direction(Value z) {
  const Value magnitude = Abs(z);
  const Value is_along_real = IsInfinite(Real(z));
  const Value is_on_axis = IsInfinite(magnitude) & ~(is_along_real & IsInfinite(Imag(z)));
  const auto part = [&](Value x, Value is_along) {
    const Value on_axis = Select(is_along, CopySign(Like(x, 1), x), Like(x, 0));
    return Select(magnitude == 0, magnitude, Select(is_on_axis, on_axis, x / magnitude));
  };
  return Complex(part(Real(z), is_along_real), part(Imag(z), ~is_along_real));
}

}  // namespace

Value IsNan(Value x) { return IsInexact(x.dtype()) ? Apply(Op::kNotEqual, {x, x}) : Bool(x, false); }

Value IsInfinite(Value x) {
  if (IsComplex(x.dtype())) return IsInfinite(Real(x)) | IsInfinite(Imag(x));
  return IsFloat(x.dtype()) ? Abs(x) == kInfinity : Bool(x, false);
}

Value IsFinite(Value x) {
  if (IsComplex(x.dtype())) return IsFinite(Real(x)) & IsFinite(Imag(x));
  return IsFloat(x.dtype()) ? Abs(x) < kInfinity : Bool(x, true);
}

Value SignBit(Value x) { return CopySign(Like(x, 1), x) < 0; }

Value Sign(Value x) {
  if (IsComplex(x.dtype())) return Direction(x);
  const Value sign = Cast(x > 0, x.dtype()) - Cast(x < 0, x.dtype());
  return IsFloat(x.dtype()) ? Select(IsNan(x), x, sign) : sign;
}

Value Reciprocal(Value x) {
  if (IsFloat(x.dtype())) return 1 / x;
  if (!IsComplex(x.dtype())) return Cast(1 / Cast(x, DType::kF64), x.dtype());
  // The larger part is divided out, so that no square overflows.
  const Value is_wide = Abs(Imag(x)) <= Abs(Real(x));
  const Value larger = Select(is_wide, Real(x), Imag(x));
  const Value smaller = Select(is_wide, Imag(x), Real(x));
  const Value ratio = smaller / larger;
  const Value divisor = larger + smaller * ratio;
  const Value one = Like(ratio, 1);
  return Complex(Select(is_wide, one, ratio) / divisor, -Select(is_wide, ratio, one) / divisor);
}

Value FloorDivide(Value x, Value y) {
  if (IsUnsigned(x.dtype())) return Apply(Op::kQuotient, {x, y});
  const Value rest = Apply(Op::kRemainder, {x, y});
  const Value excess = Cast(RoundedUp(rest, y), x.dtype());
  if (IsSigned(x.dtype())) return Apply(Op::kQuotient, {x, y}) - excess;
  // floor(x / y) would be one too large when the quotient rounds up to an integer. This quotient is an integer apart
  // from its rounding error, so it is rounded to the nearest.
  const Value quotient = (x - rest) / y - excess;
  const Value below = Apply(Op::kFloor, {quotient});
  const Value nearest = Select(quotient - below > 0.5, below + 1, below);
  return Select(y == 0, x / y, Select(quotient == 0, CopySign(Like(x, 0), x / y), nearest));
}

Value FloorRemainder(Value x, Value y) {
  const Value rest = Apply(Op::kRemainder, {x, y});
  if (IsUnsigned(x.dtype())) return rest;
  const Value floored = Select(RoundedUp(rest, y), rest + y, rest);
  return IsFloat(x.dtype()) ? Select(rest == 0, CopySign(rest, y), floored) : floored;
}

Value Power(Value x, Value y) {
  if (IsNarrowFloat(x.dtype())) return Cast(Power(Widen(x), Widen(y)), x.dtype());
  if (IsFloat(y.dtype()) && y.rank() == 0 && y.AsConstant()) {
    const double exponent = y.AsConstant()->as_float();
    if (exponent == -1) return 1 / x;
    if (exponent == 0) return Like(x, 1);
    if (exponent == 1) return x;
    if (exponent == 2) return x * x;
    // These are within 2 ULP, and the square overflows or underflows only where the result does.
    if (exponent == 3) return x * x * x;
    if (exponent == 4) return (x * x) * (x * x);
  }
  return Apply(Op::kPow, {x, y});
}

// Equal operands are a special case, since the difference of two infinities is NaN.
Value LogAddExp(Value x, Value y) {
  const Value ratio = Apply(Op::kExp, {-Abs(x - y)});
  return Select(x == y, x + std::numbers::ln2, Maximum(x, y) + Apply(Op::kLog1p, {ratio}));
}

Value LogAddExp2(Value x, Value y) {
  const Value ratio = Apply(Op::kExp2, {-Abs(x - y)});
  return Select(x == y, x + 1, Maximum(x, y) + Apply(Op::kLog1p, {ratio}) * std::numbers::log2e);
}

Value Compare(Op op, Value x, Value y) {
  if (x.dtype() == y.dtype()) return Apply(op, {x, y});
  const Value as_unsigned = Apply(op, {Cast(x, DType::kU64), Cast(y, DType::kU64)});
  if (IsSigned(y.dtype())) return (y >= 0) & as_unsigned;
  return op == Op::kEqual ? (x >= 0) & as_unsigned : (x < 0) | as_unsigned;
}

Value ArgExtreme(Op reduction, Value x, const Axes& axes) {
  const Shape shape = x.shape();
  Affine position{Strides(shape.size()), 0};
  SymInt count = 1;
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (std::ranges::count(axes, axis) == 0) continue;
    position.strides[axis] = count;
    count = count * shape[axis];
  }
  const Value extreme = Reduce(reduction, x, axes);
  const Value equal = x == (extreme.rank() == 0 ? extreme : Unreduce(extreme, shape, axes));
  const Value wins = IsInexact(x.dtype()) ? equal | IsNan(x) : equal;
  return Reduce(Op::kMin, Select(wins, x.builder().Index(shape, position), SizeValue(x.builder(), count - 1)), axes);
}

}  // namespace suture
