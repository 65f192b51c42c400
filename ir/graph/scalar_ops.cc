#include "ir/graph/scalar_ops.h"

#include <cmath>
#include <stdexcept>

namespace suture {
namespace {

// float32 is computed in double and rounded: for + - * / and sqrt that is the correctly rounded result.
double ApplyToFloats(Op op, double a, double b) {
  switch (op) {
    case Op::kAdd: return a + b;
    case Op::kSub: return a - b;
    case Op::kMul: return a * b;
    case Op::kDiv: return a / b;
    case Op::kRemainder: return std::fmod(a, b);
    case Op::kPow: return std::pow(a, b);
    case Op::kNeg: return -a;
    case Op::kAbs: return std::fabs(a);
    case Op::kMaximum: return a > b || std::isnan(a) ? a : b;
    case Op::kMinimum: return a < b || std::isnan(a) ? a : b;
    case Op::kSqrt: return std::sqrt(a);
    case Op::kFloor: return std::floor(a);
    case Op::kCeil: return std::ceil(a);
    case Op::kTrunc: return std::trunc(a);
    case Op::kRint: return std::rint(a);
    case Op::kCopySign: return std::copysign(a, b);
    case Op::kExp: return std::exp(a);
    case Op::kLog: return std::log(a);
    case Op::kTanh: return std::tanh(a);
    case Op::kSin: return std::sin(a);
    case Op::kCos: return std::cos(a);
    case Op::kTan: return std::tan(a);
    case Op::kExp2: return std::exp2(a);
    case Op::kExpm1: return std::expm1(a);
    case Op::kLog2: return std::log2(a);
    case Op::kLog10: return std::log10(a);
    case Op::kLog1p: return std::log1p(a);
    case Op::kAsin: return std::asin(a);
    case Op::kAcos: return std::acos(a);
    case Op::kAtan: return std::atan(a);
    case Op::kAtan2: return std::atan2(a, b);
    case Op::kSinh: return std::sinh(a);
    case Op::kCosh: return std::cosh(a);
    case Op::kAsinh: return std::asinh(a);
    case Op::kAcosh: return std::acosh(a);
    case Op::kAtanh: return std::atanh(a);
    case Op::kCbrt: return std::cbrt(a);
    case Op::kErf: return std::erf(a);
    case Op::kErfc: return std::erfc(a);
    case Op::kHypot: return std::hypot(a, b);
    default: throw std::logic_error("not an operation on floats");
  }
}

uint64_t WrappingPower(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if ((exponent & 1) != 0) result *= base;
  }
  return result;
}

// T is int64_t or uint64_t. The caller wraps the result to `bits`.
template <typename T>
uint64_t ApplyToIntegers(Op op, T a, T b, unsigned bits) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  const bool by_minus_one = std::is_signed_v<T> && y == UINT64_MAX;  // Apart from 0, only this divisor can trap.
  switch (op) {
    case Op::kAdd: return x + y;
    case Op::kSub: return x - y;
    case Op::kMul: return x * y;
    case Op::kQuotient: return b == 0 ? 0 : by_minus_one ? -x : a / b;
    case Op::kRemainder: return b == 0 || by_minus_one ? 0 : a % b;
    case Op::kPow: return WrappingPower(x, y & (UINT64_MAX >> (64 - bits)));
    case Op::kNeg: return -x;
    case Op::kAbs: return a > 0 ? x : -x;
    case Op::kMaximum: return a > b ? x : y;
    case Op::kMinimum: return a < b ? x : y;
    case Op::kAnd: return x & y;
    case Op::kOr: return x | y;
    case Op::kXor: return x ^ y;
    case Op::kNot: return ~x;
    case Op::kShiftLeft: return y < bits ? x << y : 0;
    case Op::kShiftRight: return y < bits ? a >> y : a >> (bits - 1) >> 1;
    default: throw std::logic_error("not an operation on integers");
  }
}

template <typename Wide, typename T>
int64_t MultiplyModulo(T a, T b, T modulus) {
  if (modulus <= 0) return 0;
  const Wide rest = static_cast<Wide>(a) * b % modulus;
  return static_cast<int64_t>((rest + modulus) % modulus);
}

template <typename T>
bool Compare(Op op, T a, T b) {
  switch (op) {
    case Op::kEqual: return a == b;
    case Op::kNotEqual: return a != b;
    case Op::kLess: return a < b;
    default: return a <= b;
  }
}

Scalar Bitcast(Scalar x, DType from, DType to) {
  ElementBytes bytes{};
  x.Store(from, bytes.data());
  return Scalar::Load(to, bytes.data());
}

// This is the step of a complex `prod`. Each operation rounds to the dtype.
Scalar MultiplyComplex(DType dtype, Scalar a, Scalar b) {
  const auto times = [&](Scalar x, Scalar y) {
    return Scalar::FromFloat(dtype, x.as_float() * y.as_float()).as_float();
  };
  return Scalar::FromComplex(dtype, times(a.real(), b.real()) - times(a.imag(), b.imag()),
                             times(a.real(), b.imag()) + times(a.imag(), b.real()));
}

Scalar Convert(Scalar x, DType from, DType to) {
  if (IsFloat(from)) return Scalar::FromFloat(to, x.as_float());
  if (from == DType::kU64 && ComputeType(to) == DType::kF32)
    return Scalar::FromFloat(to, static_cast<float>(x.as_unsigned()));
  if (from == DType::kU64 && IsFloat(to)) return Scalar::FromFloat(to, static_cast<double>(x.as_unsigned()));
  return Scalar::FromInt(to, x.as_int());
}

}  // namespace

Scalar ApplyToScalars(Op op, DType operand, DType result, absl::Span<const Scalar> operands) {
  const Scalar a = operands.front();
  const Scalar b = operands.back();
  if (op == Op::kCast) return Convert(a, operand, result);
  if (op == Op::kBitcast) return Bitcast(a, operand, result);
  if (op == Op::kComplex) return Scalar::FromComplex(result, a.as_float(), b.as_float());
  if (op == Op::kReal) return a.real();
  if (op == Op::kImag) return a.imag();
  if (op == Op::kMul && IsComplex(operand)) return MultiplyComplex(operand, a, b);
  if (op == Op::kSelect) return a.as_int() != 0 ? operands[1] : b;
  if (op == Op::kMulMod) {
    return Scalar::FromInt(
        result, IsSigned(operand)
                    ? MultiplyModulo<__int128_t>(a.as_int(), operands[1].as_int(), b.as_int())
                    : MultiplyModulo<__uint128_t>(a.as_unsigned(), operands[1].as_unsigned(), b.as_unsigned()));
  }
  if (Info(op).result == ResultType::kBool) {
    const bool holds = IsFloat(operand)    ? Compare(op, a.as_float(), b.as_float())
                       : IsSigned(operand) ? Compare(op, a.as_int(), b.as_int())
                                           : Compare(op, a.as_unsigned(), b.as_unsigned());
    return Scalar::FromInt(result, holds ? 1 : 0);
  }
  if (IsFloat(operand)) return Scalar::FromFloat(result, ApplyToFloats(op, a.as_float(), b.as_float()));
  const unsigned bits = 8 * ByteSize(operand);
  const uint64_t wide = IsSigned(operand) ? ApplyToIntegers(op, a.as_int(), b.as_int(), bits)
                                          : ApplyToIntegers(op, a.as_unsigned(), b.as_unsigned(), bits);
  return Scalar::FromInt(result, static_cast<int64_t>(result == DType::kBool ? wide & 1 : wide));
}

}  // namespace suture
