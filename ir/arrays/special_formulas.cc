#include "ir/arrays/special_formulas.h"

#include <cmath>
#include <iterator>
#include <numbers>
#include <stdexcept>
#include <vector>

#include "ir/arrays/formulas.h"
#include "ir/arrays/strict_form.h"

namespace suture {
namespace {

using std::numbers::pi;

Value Libm(Op op, Value x) { return Strict(Apply(op, {x})); }
Value Libm(Op op, Value x, Value y) { return Strict(Apply(op, {x, y})); }
Value WithSignOf(Value x, Value y) { return Apply(Op::kCopySign, {x, y}); }
Value IsWhole(Value x) { return Apply(Op::kFloor, {x}) == x; }
Partial IfFinite(Value value, Value is_valid) { return {value, is_valid & IsFinite(value)}; }

// This is Lanczos's approximation with 13 terms, as a ratio of polynomials whose constant terms come first.
constexpr double kLanczosG = 6.024680040776729583740234375;
constexpr double kLanczosAbove[] = {
    23531376880.410759688572007674451636754734846804940, 42919803642.649098768957899047001988850926355848959,
    35711959237.355668049440185451547166705960488635843, 17921034426.037209699919755754458931112671403265390,
    6039542586.3520280050642916443072979210699388420708, 1439720407.3117216736632230727949123939715485786772,
    248874557.86205415651146038641322942321632125127801, 31426415.585400194380614231628318205362874684987640,
    2876370.6289353724412254090516208496135991145378768, 186056.26539522349504029498971604569928220784236328,
    8071.6720023658162106380029022722506138218516325024, 210.82427775157934587250973392071336271166969580291,
    2.5066282746310002701649081771338373386264310793408};
constexpr double kLanczosBelow[] = {0,       39916800, 120543840, 150917976, 105258076, 45995730, 13339535,
                                    2637558, 357423,   32670,     1925,      66,        1};
constexpr int kMostExactFactorial = 22;

// From 5 on, the polynomials are in `1 / x`, so that they cannot overflow.
Value LanczosSum(Value x) {
  const Value is_small = x < 5;
  const Value small = Select(is_small, x, Like(x, 1));
  const Value large = Select(is_small, Like(x, 1), x);
  const auto polynomial = [&](absl::Span<const double> terms) {
    Value rising = Like(x, terms.back());
    Value falling = Like(x, terms.front());
    for (size_t i = 1; i < terms.size(); ++i) {
      rising = rising * small + terms[terms.size() - 1 - i];
      falling = falling / large + terms[i];
    }
    return Select(is_small, rising, falling);
  };
  return polynomial(kLanczosAbove) / polynomial(kLanczosBelow);
}

// Returns `sin(pi * x)` for a positive `x`, from the nearest multiple of one half.
Value SineOfHalfTurns(Value x) {
  const Value rest = x - 2 * Apply(Op::kFloor, {x * 0.5});
  const Value quarter =
      Apply(Op::kFloor, {2 * rest}) + Cast(2 * rest - Apply(Op::kFloor, {2 * rest}) >= 0.5, x.dtype());
  const Value angle = pi * Select(quarter == 2, 1 - rest, rest - quarter * 0.5);
  const Value cosine = Libm(Op::kCos, angle);
  return Select(quarter == 1, cosine, Select(quarter == 3, -cosine, Libm(Op::kSin, angle)));
}

// A number as the unevaluated sum of two floats.
struct DoubleDouble {
  Value high;
  Value low;
};

// This is Dekker's product, which is exact unless it overflows or underflows.
DoubleDouble ExactProduct(Value x, Value y) {
  const auto split = [](Value z) {
    const Value spread = z * (0x1p27 + 1);
    const Value head = spread - (spread - z);
    return DoubleDouble{head, z - head};
  };
  const DoubleDouble a = split(x);
  const DoubleDouble b = split(y);
  const Value product = x * y;
  return {product, ((a.high * b.high - product) + a.high * b.low + a.low * b.high) + a.low * b.low};
}

Value Rotated(Value z) { return Complex(-Imag(z), Real(z)); }
Value RotatedBack(Value z) { return Complex(Imag(z), -Real(z)); }
Value Polar(Value length, Value angle) {
  return Complex(length * Libm(Op::kCos, angle), length * Libm(Op::kSin, angle));
}

Value PrincipalRoot(Value x, Value y) {
  const Value eighth = Abs(x) / 8;
  const Value larger = 2 * Sqrt(eighth + Libm(Op::kHypot, eighth, Abs(y) / 8));
  const Value smaller = Abs(y) / Select(larger == 0, Like(x, 1), 2 * larger);
  return Complex(Select(x >= 0, larger, smaller), WithSignOf(Select(x >= 0, smaller, larger), y));
}

// Near the unit circle, the logarithm of the magnitude would cancel.
Value PrincipalLogarithm(Value x, Value y) {
  const Value length = Libm(Op::kHypot, x, y);
  const Value larger = Maximum(Abs(x), Abs(y));
  const Value smaller = Minimum(Abs(x), Abs(y));
  const Value near = Libm(Op::kLog1p, (larger - 1) * (larger + 1) + smaller * smaller) / 2;
  return Complex(Select((length >= 0.71) & (length <= 1.73), near, Libm(Op::kLog, length)), Libm(Op::kAtan2, y, x));
}

// The inverse functions are Kahan's, which put the cuts where the signs of zeros say.
Value ComputeComplex(Op op, Value z) {
  const Value x = Real(z);
  const Value y = Imag(z);
  switch (op) {
    case Op::kSqrt: return PrincipalRoot(x, y);
    case Op::kExp: return Polar(Libm(Op::kExp, x), y);
    case Op::kLog: return PrincipalLogarithm(x, y);
    case Op::kLog10: {
      const Value natural = PrincipalLogarithm(x, y);
      return Complex(Real(natural) / std::numbers::ln10, Imag(natural) / std::numbers::ln10);
    }
    case Op::kCosh: return Complex(Libm(Op::kCos, y) * Libm(Op::kCosh, x), Libm(Op::kSin, y) * Libm(Op::kSinh, x));
    case Op::kSinh: return Complex(Libm(Op::kCos, y) * Libm(Op::kSinh, x), Libm(Op::kSin, y) * Libm(Op::kCosh, x));
    case Op::kTanh: {
      const Value along = Libm(Op::kTanh, x);
      const Value across = Libm(Op::kTan, y);
      const Value secant = 1 / Libm(Op::kCosh, x);
      const Value below = 1 + (along * across) * (along * across);
      return Complex(along * (1 + across * across) / below, across / below * secant * secant);
    }
    case Op::kCos: return ComputeComplex(Op::kCosh, Rotated(z));
    case Op::kSin: return RotatedBack(ComputeComplex(Op::kSinh, Rotated(z)));
    case Op::kTan: return RotatedBack(ComputeComplex(Op::kTanh, Rotated(z)));
    case Op::kAsin: return RotatedBack(ComputeComplex(Op::kAsinh, Rotated(z)));
    case Op::kAtan: return RotatedBack(ComputeComplex(Op::kAtanh, Rotated(z)));
    case Op::kAcos: {
      const Value a = PrincipalRoot(1 - x, -y);
      const Value b = PrincipalRoot(1 + x, y);
      return Complex(2 * Libm(Op::kAtan2, Real(a), Real(b)), Libm(Op::kAsinh, Real(b) * Imag(a) - Imag(b) * Real(a)));
    }
    case Op::kAcosh: {
      const Value a = PrincipalRoot(x - 1, y);
      const Value b = PrincipalRoot(x + 1, y);
      return Complex(Libm(Op::kAsinh, Real(a) * Real(b) + Imag(a) * Imag(b)), 2 * Libm(Op::kAtan2, Imag(a), Real(b)));
    }
    case Op::kAsinh: {
      const Value a = PrincipalRoot(1 + y, -x);
      const Value b = PrincipalRoot(1 - y, x);
      return Complex(Libm(Op::kAsinh, Real(a) * Imag(b) - Real(b) * Imag(a)),
                     Libm(Op::kAtan2, y, Real(a) * Real(b) - Imag(a) * Imag(b)));
    }
    case Op::kAtanh: {
      const Value sign = Select(x < 0, Like(x, -1), Like(x, 1));
      const Value gap = 1 - sign * x;
      return Complex(sign * (Libm(Op::kLog1p, 4 * (sign * x) / (gap * gap + y * y)) / 4),
                     sign * (-Libm(Op::kAtan2, -2 * (sign * y), gap * (1 + sign * x) - y * y) / 2));
    }
    default: throw std::logic_error("not a function of cmath");
  }
}

// Multiplies the squares of `z` that the bits of a whole exponent of at most 100 name, from the lowest bit.
Value BySquaring(Value z, Value exponent) {
  const std::optional<Scalar> known = exponent.AsConstant();
  const double most = known ? std::abs(known->as_float()) : 100;
  const Value count = Cast(Abs(exponent), DType::kI64);
  const Value one = Like(z, 1);
  Value power = one;
  for (int bit = 1; bit <= most; bit *= 2, z = z * z) power = Select((count & bit) != 0, power * z, power);
  if (known) return known->as_float() < 0 ? ComplexQuotient(one, power) : power;
  return Select(exponent < 0, ComplexQuotient(one, Select(exponent < 0, power, one)), power);
}

}  // namespace

Partial Gamma(Value x) {
  constexpr double kShift = kLanczosG - 0.5;
  const Value size = Abs(x);
  const Value shifted = size + kShift;
  const Value lost = Select(size > kShift, (shifted - size) - kShift, (shifted - kShift) - size) * kLanczosG / shifted;
  const Value sum = LanczosSum(size);
  const Value exponential = Libm(Op::kExp, shifted);
  // From 140 on, the power is applied in two halves, so that it does not overflow before the result does.
  const Value is_halved = size >= 140;
  const Value first = Libm(Op::kPow, shifted, Select(is_halved, size / 2 - 0.25, size - 0.5));
  const Value second = Select(is_halved, first, Like(x, 1));
  const Value rising = sum / exponential;
  const Value reflected = -pi / Select(x < 0, SineOfHalfTurns(size), Like(x, 1)) / size * exponential / sum;
  Value result =
      Select(x < 0, (reflected - lost * reflected) / first / second, (rising + lost * rising) * first * second);
  double factorial = 1;
  for (int n = 0; n <= kMostExactFactorial; factorial *= ++n) result = Select(x == n + 1, Like(x, factorial), result);
  return IfFinite(result, (size >= 1e-20) & (size <= 200) & ((x > 0) | ~IsWhole(x)));
}

Partial LogGamma(Value x) {
  constexpr double kLogOfPi = 1.144729885849400174143427351353058711647;
  const Value size = Abs(x);
  const Value rising =
      (Libm(Op::kLog, LanczosSum(size)) - kLanczosG) + (size - 0.5) * (Libm(Op::kLog, size + kLanczosG - 0.5) - 1);
  const Value negative = Select(x < 0, size, Like(x, 0.5));
  const Value reflected = kLogOfPi - Libm(Op::kLog, Abs(SineOfHalfTurns(negative))) - Libm(Op::kLog, size) - rising;
  return IfFinite(Select(x < 0, reflected, Select((x == 1) | (x == 2), Like(x, 0), rising)),
                  (size >= 1e-20) & ((x > 0) | ~IsWhole(x)));
}

// CPython rounds correctly, except extremely near a tie. This corrects a square root by one step of Newton's method.
Partial Norm(absl::Span<const Value> coordinates) {
  Value largest = Abs(coordinates[0]);
  DoubleDouble sum = ExactProduct(largest, largest);
  for (const Value& x : coordinates.subspan(1)) {
    const DoubleDouble square = ExactProduct(x, x);
    const Value total = sum.high + square.high;
    const Value lost = (Maximum(sum.high, square.high) - total) + Minimum(sum.high, square.high);
    sum = {total, lost + (sum.low + square.low)};
    largest = Maximum(largest, Abs(x));
  }
  const Value root = Sqrt(sum.high);
  const DoubleDouble again = ExactProduct(root, root);
  const Value step = ((sum.high - again.high) + (sum.low - again.low)) / Select(root == 0, Like(root, 1), 2 * root);
  const Value is_in_range = ((largest > 0x1p-400) & (largest < 0x1p400)) | (largest == 0);
  return {root + step, is_in_range & (root + step * (1 - 0x1p-36) == root + step * (1 + 0x1p-36))};
}

// Scaling may round a number to a tie, and its error then says on which side the number is.
Partial RoundToDigits(Value x, int digits) {
  const Value scale = Like(x, std::pow(10.0, std::abs(digits)));
  const Value scaled = digits >= 0 ? x * scale : x / scale;
  const DoubleDouble back = ExactProduct(digits >= 0 ? x : scaled, scale);
  const Value error = digits >= 0 ? back.low : (x - back.high) - back.low;
  const Value nearest = Apply(Op::kRint, {scaled});
  const Value is_false_tie = (Abs(scaled - nearest) == 0.5) & (error != 0);
  const Value whole = WithSignOf(Select(is_false_tie, scaled + WithSignOf(Like(x, 0.5), error), nearest), x);
  const Value is_short = Abs(scaled) < 0x1p52;
  return {Select(is_short, digits >= 0 ? whole / scale : whole * scale, x), is_short | ~(Abs(scaled) < 0x1p55)};
}

Partial ComplexFunction(Op op, Value z) {
  constexpr double kLargestExponent = 708;
  const auto is_moderate = [](Value x) { return (x == 0) | ((Abs(x) > 1e-150) & (Abs(x) < 1e150)); };
  Value is_valid = is_moderate(Real(z)) & is_moderate(Imag(z));
  if (op == Op::kExp) is_valid = IsFinite(z) & (Real(z) < kLargestExponent);
  if (op == Op::kSinh || op == Op::kCosh || op == Op::kTanh) is_valid = Abs(Real(z)) < kLargestExponent;
  if (op == Op::kSin || op == Op::kCos || op == Op::kTan) is_valid = Abs(Imag(z)) < kLargestExponent;
  return IfFinite(ComputeComplex(op, z), is_valid);
}

Partial ComplexPower(Value z, Value exponent) {
  const Value is_whole = (Imag(exponent) == 0) & IsWhole(Real(exponent)) & (Abs(Real(exponent)) <= 100);
  const std::optional<Scalar> known = is_whole.AsConstant();
  if (known && known->as_int() != 0) return IfFinite(BySquaring(z, Real(exponent)), is_whole);
  const Value size = Libm(Op::kHypot, Real(z), Imag(z));
  const Value angle = Libm(Op::kAtan2, Imag(z), Real(z));
  Value length = Libm(Op::kPow, size, Real(exponent));
  Value phase = angle * Real(exponent);
  if (const std::optional<Scalar> imag = Imag(exponent).AsConstant(); !imag || imag->as_float() != 0) {
    length = length / Libm(Op::kExp, angle * Imag(exponent));
    phase = Select(Imag(exponent) == 0, phase, phase + Imag(exponent) * Libm(Op::kLog, size));
  }
  if (known) return IfFinite(Polar(length, phase), size != 0);
  const Value by_squaring = BySquaring(z, Select(is_whole, Real(exponent), Like(size, 0)));
  return IfFinite(Select(is_whole, by_squaring, Polar(length, phase)), is_whole | (size != 0));
}

Value ComplexQuotient(Value a, Value b) {
  const Value is_wide = Abs(Real(b)) >= Abs(Imag(b));
  const Value larger = Select(is_wide, Real(b), Imag(b));
  const Value smaller = Select(is_wide, Imag(b), Real(b));
  const Value ratio = smaller / larger;
  const Value denominator = larger + smaller * ratio;
  const Value p = Select(is_wide, Like(ratio, 1), ratio);
  const Value q = Select(is_wide, ratio, Like(ratio, 1));
  return Complex((Real(a) * p + Imag(a) * q) / denominator, (Imag(a) * p - Real(a) * q) / denominator);
}

}  // namespace suture
