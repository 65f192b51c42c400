#include "ir/arrays/bit_formulas.h"

#include <cmath>
#include <cstdint>

#include "ir/arrays/formulas.h"

namespace suture {
namespace {

Value Int(Value like, int64_t value) {
  return like.builder().Constant(like.dtype(), Scalar::FromInt(like.dtype(), value));
}
Value ShiftLeft(Value x, int places) { return Apply(Op::kShiftLeft, {x, Int(x, places)}); }
Value ShiftRight(Value x, int places) { return Apply(Op::kShiftRight, {x, Int(x, places)}); }
Value Clamp(Value n, int limit) { return Minimum(Maximum(n, Int(n, -limit)), Int(n, limit)); }

Value BitsOf(Value x) {
  const int bytes = ByteSize(x.dtype());
  return Bitcast(x, bytes == 2 ? DType::kI16 : bytes == 4 ? DType::kI32 : DType::kI64);
}

Value HasExponent(Value x) { return IsFinite(x) & (x != 0); }
Value IsSubnormal(Value x) { return Abs(x) < std::ldexp(1.0, FormatOf(x.dtype()).min_exponent()); }

// Returns the bits of `x`, which is first scaled up if it is subnormal.
Value NormalBits(Value x) {
  return BitsOf(Select(IsSubnormal(x), x * std::ldexp(1.0, FormatOf(x.dtype()).fraction_bits), x));
}

}  // namespace

// Adds neighbouring fields of 1, 2 and 4 bits, and then all the bytes.
Value CountOnes(Value x) {
  constexpr int64_t kEveryByte = 0x0101'0101'0101'0101;
  Value counts = Abs(x);
  counts = counts - (ShiftRight(counts, 1) & Int(x, 0x55 * kEveryByte));
  counts = (counts & Int(x, 0x33 * kEveryByte)) + (ShiftRight(counts, 2) & Int(x, 0x33 * kEveryByte));
  counts = (counts + ShiftRight(counts, 4)) & Int(x, 0x0f * kEveryByte);
  return ShiftRight(counts * Int(x, kEveryByte), 8 * ByteSize(x.dtype()) - 8);
}

Value Significand(Value x) {
  const Value exponent_field = BitsOf(Like(x, INFINITY));
  return Select(HasExponent(x), Bitcast((NormalBits(x) & ~exponent_field) | BitsOf(Like(x, 0.5)), x.dtype()), x);
}

Value Exponent(Value x) {
  const FloatFormat format = FormatOf(x.dtype());
  const Value field = ShiftRight(NormalBits(Abs(x)), format.fraction_bits);
  const Value exponent = field + format.min_exponent();
  return Select(HasExponent(x), Select(IsSubnormal(x), exponent - format.fraction_bits, exponent), Int(field, 0));
}

// The significand is scaled in two steps, of which the first is exact.
Value TimesPowerOfTwo(Value x, Value n) {
  const FloatFormat format = FormatOf(x.dtype());
  const Value own = Exponent(x);
  const Value total = Clamp(own + Cast(Clamp(n, 4 * format.max_exponent), own.dtype()), 2 * format.max_exponent - 4);
  const auto power = [&](Value exponent) {
    return Bitcast(ShiftLeft(exponent + format.max_exponent, format.fraction_bits), x.dtype());
  };
  const Value half = ShiftRight(total, 1);
  return Significand(x) * power(half) * power(total - half);
}

Value NextAfter(Value x, Value y) {
  const Value bits = BitsOf(x);
  const Value neighbour = Bitcast(Select((x < y) == (x > 0), bits + 1, bits - 1), x.dtype());
  const Value least = Apply(Op::kCopySign, {Bitcast(Int(bits, 1), x.dtype()), y});
  return Select(IsNan(x) | IsNan(y), x + y, Select(x == y, y, Select(x == 0, least, neighbour)));
}

}  // namespace suture
