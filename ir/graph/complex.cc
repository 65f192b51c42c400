#include "ir/graph/complex.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <optional>
#include <stdexcept>

#include "absl/functional/function_ref.h"

namespace suture {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Parts {
  Value x;
  Value y;
};

Parts Split(Value z) { return {Real(z), Imag(z)}; }
Value Abs(Value x) { return Apply(Op::kAbs, {x}); }
Value Log(Value x) { return Apply(Op::kLog, {x}); }
Value Hypot(Value x, Value y) { return Apply(Op::kHypot, {x, y}); }
Value Atan2(Value y, Value x) { return Apply(Op::kAtan2, {y, x}); }
Value CopySign(Value x, Value y) { return Apply(Op::kCopySign, {x, y}); }
Value IsNan(Value x) { return Apply(Op::kNotEqual, {x, x}); }
Value IsInfinite(Value x) { return Abs(x) == kInfinity; }
Value IsFinite(Value x) { return Abs(x) < kInfinity; }
Value Scaled(Value z, double factor) { return Complex(Real(z) * factor, Imag(z) * factor); }

// Returns `2 ** fraction_bits`. Next to a number that large, 1 is negligible.
double Dwarfing(Value x) { return std::ldexp(1.0, FormatOf(x.dtype()).fraction_bits); }
// Returns the largest integer for which `exp` does not overflow.
double LargestExponent(Value x) { return std::floor(FormatOf(x.dtype()).max_exponent * ln2); }

// Acts like Select, but builds only one side if the condition is a constant.
Value Choose(Value condition, absl::FunctionRef<Value()> yes, absl::FunctionRef<Value()> no) {
  if (const std::optional<Scalar> known = condition.AsConstant()) return known->as_int() != 0 ? yes() : no();
  const Value first = yes();
  return Select(condition, first, no());
}

Value Multiply(Value a, Value b) {
  const auto [x, y] = Split(a);
  const auto [u, v] = Split(b);
  if (a.id() == b.id()) return Complex(x * x - y * y, x * y + x * y);
  return Complex(x * u - y * v, x * v + y * u);
}

// This is Smith's method: the larger part of the divisor is divided out, so that no square overflows.
Value Divide(Value a, Value b) {
  const auto [x, y] = Split(a);
  const auto [u, v] = Split(b);
  const Value is_wide = Abs(u) >= Abs(v);
  const Value larger = Select(is_wide, u, v);
  const Value smaller = Select(is_wide, v, u);
  const Value ratio = smaller / larger;
  const Value scale = 1 / (larger + smaller * ratio);
  const Value p = Select(is_wide, Like(u, 1), ratio);
  const Value q = Select(is_wide, ratio, Like(u, 1));
  return Select(b == 0, Scaled(a, kInfinity), Complex((x * p + y * q) * scale, (y * p - x * q) * scale));
}

Value Precedes(Op op, Value a, Value b) {
  const auto [x, y] = Split(a);
  const auto [u, v] = Split(b);
  return ((x < u) & ~IsNan(y) & ~IsNan(v)) | ((x == u) & Apply(op, {y, v}));
}

// Picks a power of two whose square scales the magnitude of `z` well into the range of normal numbers.
class Rescaling {
 public:
  explicit Rescaling(Value z)
      : larger_(Apply(Op::kMaximum, {Abs(Real(z)), Abs(Imag(z))})), format_(FormatOf(z.dtype())) {}

  // Returns `function` applied to the chosen power of two.
  Value Map(double (*function)(double)) const {
    const double up = Dwarfing(larger_);
    const Value if_not_huge = Select(larger_ < std::ldexp(up, format_.min_exponent()), Like(larger_, function(up)),
                                     Like(larger_, function(1)));
    return Select(larger_ > format_.largest() / 4, Like(larger_, function(0.5)), if_not_huge);
  }
  Value Of(Value x) const {
    return x * Map([](double power) { return power * power; });
  }

 private:
  Value larger_;
  FloatFormat format_;
};

Value SquareRoot(Value z) {
  const auto [x, y] = Split(z);
  const Rescaling scaled(z);
  const Value mean = (Abs(scaled.Of(x)) + Hypot(scaled.Of(x), scaled.Of(y))) / 2;
  const Value root = Apply(Op::kSqrt, {mean}) * scaled.Map([](double power) { return 1 / power; });
  const Value larger = Select(IsInfinite(y), Abs(y), root);
  const Value smaller = Select(IsInfinite(y) | (root == 0), Abs(y), Abs(y) / (2 * root));
  return Complex(Select(x >= 0, larger, smaller), CopySign(Select(x >= 0, smaller, larger), y));
}

Value LogOfMagnitude(Value z) {
  const auto [x, y] = Split(z);
  const Rescaling scaled(z);
  const Value magnitude = Hypot(scaled.Of(x), scaled.Of(y));
  const Value plain = Log(magnitude) - scaled.Map([](double power) { return 2 * std::log(power); });
  // Near the unit circle the rounded magnitude has lost the digits that matter, so this uses log1p(|z|^2 - 1) / 2.
  const Value larger = Apply(Op::kMaximum, {Abs(x), Abs(y)});
  const Value smaller = Apply(Op::kMinimum, {Abs(x), Abs(y)});
  const Value excess = (larger - 1) * (larger + 1) + smaller * smaller;
  return Select(Abs(excess) < 0.5, Apply(Op::kLog1p, {excess}) / 2, plain);
}

// Where `exp(x)` overflows, its product with a sine may not. It is then applied as two factors.
Value Exponential(Value z) {
  const auto [x, y] = Split(z);
  const Value is_large = x > LargestExponent(x);
  const Value first = Apply(Op::kExp, {Select(is_large, x / 2, x)});
  const Value second = Select(is_large, first, Like(x, 1));
  const Value real = first * Apply(Op::kCos, {y}) * second;
  const Value imag = first * Apply(Op::kSin, {y}) * second;
  const Value has_no_angle = IsInfinite(x) & ~IsFinite(y);
  return Complex(Select(has_no_angle, first, real),
                 Select(y == 0, y, Select(has_no_angle & (x < 0), CopySign(first, y), imag)));
}

Value ExponentialLessOne(Value z) {
  const auto [x, y] = Split(z);
  const Value half_chord = Apply(Op::kSin, {y / 2});
  return Complex(Apply(Op::kExpm1, {x}) * Apply(Op::kCos, {y}) - 2 * half_chord * half_chord,
                 Apply(Op::kExp, {x}) * Apply(Op::kSin, {y}));
}

// Multiplies so that zero times an infinity or a NaN is zero.
Value TimesKeepingZero(Value a, Value b) {
  const auto tamed = [](Value x, Value other) {
    return Select((other == 0) & ~IsFinite(x), CopySign(Like(x, 1), x), x);
  };
  return tamed(a, b) * tamed(b, a);
}

// `op` is kSinh or kCosh.
Value Hyperbolic(Op op, Value z) {
  const auto [x, y] = Split(z);
  const Value is_large = Abs(x) > LargestExponent(x);
  const Value argument = Select(is_large, x / 2, x);
  const Value cosh = Apply(Op::kCosh, {argument});
  const Value sinh = Apply(Op::kSinh, {argument});
  const Value rest = Select(is_large, 2 * cosh, Like(x, 1));
  const Value real = TimesKeepingZero(op == Op::kSinh ? sinh : cosh, Apply(Op::kCos, {y})) * rest;
  const Value imag = TimesKeepingZero(op == Op::kSinh ? cosh : sinh, Apply(Op::kSin, {y}));
  return Complex(Select(IsInfinite(x) & ~IsFinite(y), cosh, real), Select(y == 0, imag, imag * rest));
}

// This is Kahan's form, which avoids cancellation near the poles.
Value HyperbolicTangent(Value z) {
  const auto [x, y] = Split(z);
  const Value tan = Apply(Op::kTan, {y});
  const Value secant_squared = 1 + tan * tan;
  const Value sinh = Apply(Op::kSinh, {x});
  const Value divisor = 1 + secant_squared * sinh * sinh;
  const Value real = secant_squared * Apply(Op::kSqrt, {1 + sinh * sinh}) * sinh / divisor;
  const Value is_far = IsInfinite(x) | ((Abs(x) > std::log(4 * Dwarfing(x)) / 2) & IsFinite(y));
  const Value far_imag = TimesKeepingZero(4 * tan / secant_squared, Apply(Op::kExp, {-2 * Abs(x)}));
  return Complex(Select(is_far, CopySign(Like(x, 1), x), Select(x == 0, x, real)),
                 Select(y == 0, y, Select(is_far, far_imag, tan / divisor)));
}

Value IsHuge(Value z) { return (Abs(Real(z)) > Dwarfing(z)) | (Abs(Imag(z)) > Dwarfing(z)); }

// `op` is kAsin or kAcos. These are Kahan's forms, built from the square roots of 1 - z and 1 + z.
Value InverseCircular(Op op, Value z) {
  const auto [x, y] = Split(z);
  const auto [a, b] = Split(SquareRoot(Complex(1 - x, -y)));
  const auto [c, d] = Split(SquareRoot(Complex(1 + x, y)));
  const Value is_huge = IsHuge(z);
  const Value height = Select(is_huge, CopySign(LogOfMagnitude(z) + ln2, y), Apply(Op::kAsinh, {a * d - b * c}));
  if (op == Op::kAsin) return Complex(Select(x == 0, x, Atan2(x, Select(is_huge, Abs(y), a * c - b * d))), height);
  const Value angle = Select(is_huge, Atan2(Abs(y), x), 2 * Atan2(a, c));
  return Complex(Select(x == 0, Like(x, pi / 2), angle), -height);
}

Value InverseHyperbolicCosine(Value z) {
  const auto [angle, height] = Split(InverseCircular(Op::kAcos, z));
  return Complex(Abs(height), CopySign(angle, Imag(z)));
}

Value InverseHyperbolicTangent(Value z) {
  const Value x = Abs(Real(z));
  const Value y = Imag(z);
  const Value is_huge = IsHuge(z);
  const Value half_magnitude = Hypot(x / 2, y / 2);
  const Value far = Select(IsInfinite(half_magnitude), Like(x, 0), x / 4 / half_magnitude / half_magnitude);
  const Value plain = Apply(Op::kLog1p, {4 * x / ((1 - x) * (1 - x) + y * y)}) / 4;
  const Value is_at_pole = (x == 1) & (Abs(y) < 1 / Dwarfing(y));  // The square of y may underflow here.
  const Value real = Select(is_huge, far, Select(is_at_pole, (ln2 - Log(Abs(y))) / 2, Select(x == 0, x, plain)));
  const Value is_at_infinity = IsInfinite(y) | (is_huge & ~IsNan(z));
  const Value angle = Atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2;
  return Complex(CopySign(real, Real(z)), Select(is_at_infinity, CopySign(Like(y, pi / 2), y), angle));
}

Value TimesI(Value z) { return Complex(-Imag(z), Real(z)); }
Value OverI(Value z) { return Complex(Imag(z), -Real(z)); }

constexpr int kLeastExponentForLogarithms = 100;

// Uses repeated squaring, so that `1j ** 2` is exact. `n` must be real.
Value IntegerPower(Value z, Value n) {
  const Value bits = Cast(Abs(n), DType::kI32);
  const std::optional<Scalar> known = bits.AsConstant();
  const int64_t most = known ? known->as_int() : kLeastExponentForLogarithms;
  Value power = Like(z, 1);
  Value square = z;
  for (int bit = 1; bit <= most; bit *= 2) {
    if (bit > 1) square = square * square;
    // The smallest powers are not multiplied by one, which would turn an infinity into NaN.
    const Value is_first = ((bits & (bit - 1)) == 0) & (n > 0) & (n <= 3);
    const auto product = [&] { return Choose(is_first, [&] { return square; }, [&] { return power * square; }); };
    power = Choose((bits & bit) != 0, product, [&] { return power; });
  }
  return Choose(n < 0, [&] { return 1 / power; }, [&] { return power; });
}

// Multiplies as C does: an infinite factor gives an infinity even where the plain formula gives two NaNs.
Value MultiplyKeepingInfinity(Value a, Value b) {
  const auto has_infinity = [](Value z) { return IsInfinite(Real(z)) | IsInfinite(Imag(z)); };
  const auto direction = [&](Value z) {
    const auto part = [&](Value x) {
      return Select(has_infinity(z) | IsNan(x), CopySign(Cast(IsInfinite(x), x.dtype()), x), x);
    };
    return Complex(part(Real(z)), part(Imag(z)));
  };
  const Value plain = a * b;
  const Value is_lost = IsNan(Real(plain)) & IsNan(Imag(plain)) & (has_infinity(a) | has_infinity(b));
  return Select(is_lost, Scaled(direction(a) * direction(b), kInfinity), plain);
}

Value Power(Value z, Value exponent) {
  const Value n = Real(exponent);
  const Value is_small = (Imag(exponent) == 0) & (Abs(n) < kLeastExponentForLogarithms) & (n == Apply(Op::kRint, {n}));
  const auto of_nonzero = [&] {
    return Choose(
        is_small, [&] { return IntegerPower(z, n); },
        [&] { return Exponential(MultiplyKeepingInfinity(exponent, Log(z))); });
  };
  const auto of_any = [&] {
    const Value of_zero = Select(n > 0, Like(n, 0), Like(n, kNan));
    return Select(z == 0, Complex(of_zero, of_zero), of_nonzero());
  };
  return Choose(exponent == 0, [&] { return Like(z, 1); }, of_any);
}

}  // namespace

Value ApplyToComplex(Op op, Value a, Value b) {
  const auto [x, y] = Split(a);
  const auto [u, v] = Split(b);
  switch (op) {
    case Op::kAdd:
    case Op::kSub: return Complex(Apply(op, {x, u}), Apply(op, {y, v}));
    case Op::kNeg:
    case Op::kRint: return Complex(Apply(op, {x}), Apply(op, {y}));
    case Op::kMul: return Multiply(a, b);
    case Op::kDiv: return Divide(a, b);
    case Op::kPow: return Power(a, b);
    case Op::kAbs: return Hypot(x, y);
    case Op::kEqual: return (x == u) & (y == v);
    case Op::kNotEqual: return (x != u) | (y != v);
    case Op::kLess:
    case Op::kLessEqual: return Precedes(op, a, b);
    case Op::kMaximum: return Select(IsNan(a) | (a >= b), a, b);
    case Op::kMinimum: return Select(IsNan(a) | (a <= b), a, b);
    case Op::kSqrt: return SquareRoot(a);
    case Op::kExp: return Exponential(a);
    case Op::kExp2: return Exponential(Scaled(a, ln2));
    case Op::kExpm1: return ExponentialLessOne(a);
    case Op::kLog: return Complex(LogOfMagnitude(a), Atan2(y, x));
    case Op::kLog2: return Scaled(Log(a), std::numbers::log2e);
    case Op::kLog10: return Scaled(Log(a), std::numbers::log10e);
    case Op::kLog1p: return Complex(Log(Hypot(x + 1, y)), Atan2(y, x + 1));
    case Op::kSinh:
    case Op::kCosh: return Hyperbolic(op, a);
    case Op::kTanh: return HyperbolicTangent(a);
    case Op::kSin: return TimesI(Hyperbolic(Op::kSinh, OverI(a)));
    case Op::kCos: return Hyperbolic(Op::kCosh, TimesI(a));
    case Op::kTan: return OverI(HyperbolicTangent(TimesI(a)));
    case Op::kAsin:
    case Op::kAcos: return InverseCircular(op, a);
    case Op::kAtan: return OverI(InverseHyperbolicTangent(TimesI(a)));
    case Op::kAsinh: return OverI(InverseCircular(Op::kAsin, TimesI(a)));
    case Op::kAcosh: return InverseHyperbolicCosine(a);
    case Op::kAtanh: return InverseHyperbolicTangent(a);
    default: throw std::logic_error("not an operation on complex numbers");
  }
}

}  // namespace suture
