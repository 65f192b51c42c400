#include "passes/float_errors/error_conditions.h"

#include <algorithm>
#include <cmath>

namespace suture {
namespace {

using enum ErrorRule;
using enum FloatError;
using Operands = absl::Span<const Value>;

// Adding anything smaller than this cannot overflow, even in float16.
constexpr double kHarmlessAddend = 16;

Value Abs(Value x) { return Apply(Op::kAbs, {x}); }
Value Lowest(Value like) { return like.builder().Constant(like.dtype(), Scalar::Lowest(like.dtype())); }

// Tests for infinity by equality, since an ordered comparison with a NaN would set the processor's status flags.
Value HasInfinity(Value x) {
  return IsComplex(x.dtype()) ? HasInfinity(Real(x)) | HasInfinity(Imag(x)) : Abs(x) == INFINITY;
}
Value HasNan(Value x) { return Apply(Op::kNotEqual, {x, x}); }

std::optional<Value> OfFloats(ErrorRule rule, FloatError error, Value result, Operands operands) {
  Value found = error == kInvalid ? HasNan(result) : HasInfinity(result);
  for (const Value& operand : operands) {
    if (!IsInexact(operand.dtype())) continue;
    found = found & ~(error == kInvalid ? HasNan(operand) : HasNan(operand) | HasInfinity(operand));
  }
  if (error == kInvalid) return found;
  if (rule == kNoPole || rule == kOnlyPoles)
    return (rule == kOnlyPoles) == (error == kDivideByZero) ? std::optional(found) : std::nullopt;
  const Value is_at_pole = (rule == kPoleAtZeroBase ? operands.front() : operands.back()) == 0;
  return found & (error == kDivideByZero ? is_at_pole : ~is_at_pole);
}

// A product that has wrapped is off by at least the whole range of its dtype, which rounding cannot hide.
Value ProductWraps(Value result, Value x, Value y) {
  const auto rounded = [](Value value) { return Cast(value, DType::kF64); };
  return Abs(rounded(x) * rounded(y) - rounded(result)) > std::ldexp(1.0, 8 * ByteSize(result.dtype()) - 1);
}

Value IntegerOverflows(ErrorRule rule, Value result, Value x, Value y) {
  const bool is_signed = IsSigned(result.dtype());
  switch (rule) {
    case kIntegerSum: return is_signed ? ((x ^ result) & (y ^ result)) < 0 : result < x;
    case kIntegerDifference: return is_signed ? ((x ^ y) & (x ^ result)) < 0 : x < y;
    case kIntegerProduct: return ProductWraps(result, x, y);
    case kIntegerDivision: return (x == Lowest(x)) & (y == -1);
    default: return is_signed ? x == Lowest(x) : x != 0;
  }
}

Value IsOutOfRange(Value x, DType dtype) {
  const auto [low, high] = TruncationRange(dtype);
  const Value wide = Cast(x, DType::kF64);
  return ~((wide > low) & (wide < high));
}

// Returns the magnitude of `x` if it is a finite real constant.
std::optional<double> FiniteSize(Value x) {
  const std::optional<Scalar> constant = x.AsConstant();
  if (!constant || IsComplex(x.dtype())) return std::nullopt;
  const double size = std::abs(IsFloat(x.dtype()) ? constant->as_float() : static_cast<double>(constant->as_int()));
  return std::isfinite(size) ? std::optional(size) : std::nullopt;
}

FloatErrors PossibleForFloats(ErrorRule rule, std::optional<Op> op, Operands operands) {
  const std::optional<double> last = FiniteSize(operands.back());
  const std::optional<double> either = last ? last : FiniteSize(operands.front());
  if ((op == Op::kAdd || op == Op::kSub) && either) return *either < kHarmlessAddend ? 0 : BitOf(kOverflow);
  if (op == Op::kMul && either) return *either == 0 ? BitOf(kInvalid) : *either <= 1 ? 0 : BitOf(kOverflow);
  if (op == Op::kDiv && last && *last != 0) return *last >= 1 ? 0 : BitOf(kOverflow);
  if (op == Op::kSqrt) return BitOf(kInvalid);
  return kAllFloatErrors & ~(rule == kNoPole ? BitOf(kDivideByZero) : rule == kOnlyPoles ? BitOf(kOverflow) : 0);
}

}  // namespace

std::optional<Value> ErrorCondition(ErrorRule rule, FloatError error, Value result, Operands operands) {
  if (rule == kGiven) return error == kDivideByZero ? std::nullopt : std::optional(operands[error == kInvalid ? 1 : 0]);
  if (rule <= kOnlyPoles) return OfFloats(rule, error, result, operands);
  if (rule == kTruncation)
    return error == kInvalid ? std::optional(IsOutOfRange(operands[0], result.dtype())) : std::nullopt;
  if (error == kOverflow) return IntegerOverflows(rule, result, operands.front(), operands.back());
  return error == kDivideByZero && rule == kIntegerDivision ? std::optional(operands.back() == 0) : std::nullopt;
}

FloatErrors PossibleErrors(ErrorRule rule, std::optional<Op> op, Operands operands) {
  if (rule == kGiven) return BitOf(kOverflow) | BitOf(kInvalid);
  if (rule <= kOnlyPoles) return PossibleForFloats(rule, op, operands);
  const bool is_signed = IsSigned(operands.back().dtype());
  if (rule == kTruncation) return BitOf(kInvalid);
  if (rule != kIntegerDivision) return rule == kIntegerMagnitude && !is_signed ? 0 : BitOf(kOverflow);
  const std::optional<Scalar> divisor = operands.back().AsConstant();
  const bool may_wrap = is_signed && op == Op::kQuotient && (!divisor || divisor->as_int() == -1);
  return (!divisor || divisor->as_int() == 0 ? BitOf(kDivideByZero) : 0) | (may_wrap ? BitOf(kOverflow) : 0);
}

Value LargestPart(Value x) {
  return IsComplex(x.dtype()) ? Apply(Op::kMaximum, {Abs(Real(x)), Abs(Imag(x))}) : Abs(Widen(x));
}

}  // namespace suture
