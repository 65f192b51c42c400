#include "backend/math/vector_math_inline.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <optional>
#include <span>

#include "llvm/IR/IntrinsicsX86.h"

namespace suture::vector_math {
namespace {

// Coefficients start at the constant term. Each polynomial minimises the largest relative error of the function's
// value, by Lawson's reweighted least squares against 60-digit values at 300 Chebyshev points. The coefficients were
// rounded one at a time, lowest first, and the rest fitted again. The errors given are those of the fit alone.

// expm1(r) = r + r^2 P(r) for |r| <= ln(2) / 2, within 2^-26.1 and 2^-55.6.
constexpr double kExpm1Float[] = {0x1.fffffep-2, 0x1.5554b4p-3, 0x1.5556f2p-5, 0x1.122562p-7, 0x1.6b9cbcp-10};
constexpr double kExpm1Double[] = {
    0x1.0000000000005p-1,  0x1.555555555554cp-3,  0x1.5555555552221p-5,  0x1.1111111115791p-7,  0x1.6c16c17ee3551p-10,
    0x1.a01a018438eecp-13, 0x1.a019a77246c85p-16, 0x1.71de6c018de6cp-19, 0x1.28a1d7bc245e1p-22, 0x1.ae917f0c6d7bap-26};

// log(1 + f) = f + f^2 P(f) for -1/4 <= f <= 1/2, within 2^-25.1.
constexpr double kLogFloat[] = {-0x1.000014p-1, 0x1.5555e6p-2, -0x1.ffdde4p-3, 0x1.992192p-3,
                                -0x1.588436p-3, 0x1.32da38p-3, -0x1.ee627cp-4, 0x1.bbc7ap-5};
// 2 atanh(s) = 2 s + s^3 P(s^2) for |s| <= 1/5, within 2^-55.9.
constexpr double kLogDouble[] = {0x1.5555555555776p-1, 0x1.99999998f0bd1p-2, 0x1.249249b2233d1p-2, 0x1.c71c01651ab96p-3,
                                 0x1.7474e272a6854p-3, 0x1.3852df5302cb2p-3, 0x1.3abdd60554204p-3};

// sin(r) = r + r^3 P(r^2) for |r| <= 1.01 pi / 4, within 2^-27.8 and 2^-57.7.
constexpr double kSinFloat[] = {-0x1.555544p-3, 0x1.1106c6p-7, -0x1.991bf4p-13};
constexpr double kSinDouble[] = {-0x1.5555555555547p-3, 0x1.111111110f572p-7,   -0x1.a01a019bad7afp-13,
                                 0x1.71de351ef7cd6p-19, -0x1.ae5e1f8e3cf8bp-26, 0x1.5d7e3a8b1b664p-33};

// cos(r) = 1 + r^2 P(r^2) on the same interval, within 2^-32.7 and 2^-63.7.
constexpr double kCosFloat[] = {-0x1p-1, 0x1.55554ap-5, -0x1.6c0c14p-10, 0x1.99de6ep-16};
constexpr double kCosDouble[] = {-0x1p-1,
                                 0x1.5555555555549p-5,
                                 -0x1.6c16c16c14bcfp-10,
                                 0x1.a01a019c24ecep-16,
                                 -0x1.27e4f7a4ec60dp-22,
                                 0x1.1ee9a7a76f2dfp-29,
                                 -0x1.8f8b7365c8e1cp-37};

// erf(x) = x P(x^2) / Q(x^2) for |x| <= 3.92, within 2^-25.6. Beyond that it rounds to 1.
constexpr double kErfAbove[] = {0x1.20dd74p+0, 0x1.85f418p-3, 0x1.b01e3ep-5,
                                0x1.ed91e8p-9, 0x1.2ab8dp-12, 0x1.13286ap-19};
constexpr double kErfBelow[] = {1, 0x1.01102cp-1, 0x1.d3644cp-4, 0x1.ea8346p-7, 0x1.30c0d6p-10, 0x1.3f8962p-15};
constexpr double kErfLimit = 3.92;

// These split pi / 2 into a sum of parts. Those of kHalfPiShort have 33 bits, so their products with n < 2^20 are
// exact, and the others have full precision.
constexpr double kHalfPiFloat[] = {0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50};
constexpr double kHalfPiDouble[] = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};
constexpr double kHalfPiShort[] = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104};

struct Format {
  int fraction_bits;
  int bias;
  double ln2_high;  // This is short enough that its product with any exponent is exact.
  double ln2_low;
  double exp_limit;   // Past this magnitude exp is 0 or infinite, yet half of its exponent is still in range.
  double exp_floor;   // Below this, exp rounds to 0.
  double tanh_limit;  // Past this tanh rounds to 1.
  std::span<const double> expm1, log, sin, cos, half_pi;
};

constexpr Format kFloat = {.fraction_bits = 23,
                           .bias = 127,
                           .ln2_high = 0x1.62e4p-1,
                           .ln2_low = 0x1.7f7d1cp-20,
                           .exp_limit = 128,
                           .exp_floor = -104,
                           .tanh_limit = 10,
                           .expm1 = kExpm1Float,
                           .log = kLogFloat,
                           .sin = kSinFloat,
                           .cos = kCosFloat,
                           .half_pi = kHalfPiFloat};
constexpr Format kDouble = {.fraction_bits = 52,
                            .bias = 1023,
                            .ln2_high = 0x1.62e42fefa38p-1,
                            .ln2_low = 0x1.ef35793c7673p-45,
                            .exp_limit = 1024,
                            .exp_floor = -746,
                            .tanh_limit = 20,
                            .expm1 = kExpm1Double,
                            .log = kLogDouble,
                            .sin = kSinDouble,
                            .cos = kCosDouble,
                            .half_pi = kHalfPiDouble};

// Clamps `x` from above. This form propagates a NaN, and is one instruction on x86.
Lanes AtMost(Lanes x, double limit) { return Select(x > limit, x.Splat(limit), x); }

Lanes SignBit(Lanes x) { return x & x.Splat(-0.0); }

// Applies one of the AVX-512 instructions that take a float apart or put it together, unmasked, to whole registers.
Lanes Avx512(llvm::Intrinsic::ID for_floats, llvm::Intrinsic::ID for_doubles, absl::Span<const Lanes> operands,
             std::optional<int> immediate = std::nullopt) {
  constexpr int kCurrentRounding = 4;
  const Lanes x = operands.front();
  const int width = 512 / x.element_bits();
  llvm::IRBuilderBase& builder = x.builder();
  return MapAtWidth(width, operands, [&](llvm::ArrayRef<llvm::Value*> pieces) {
    llvm::SmallVector<llvm::Value*> arguments(pieces);
    if (immediate) arguments.push_back(builder.getInt32(*immediate));
    arguments.append({pieces.front(), llvm::Constant::getAllOnesValue(builder.getIntNTy(width)),
                      builder.getInt32(kCurrentRounding)});
    return builder.CreateIntrinsic(x.is_double() ? for_doubles : for_floats, {}, arguments);
  });
}

class Emitter {
 public:
  Emitter(const Target& target, Lanes x)
      : format_(x.is_double() ? kDouble : kFloat),
        has_fma_(target.has_fma()),
        use_avx512_(target.isa == VectorIsa::kAvx512 && x.count() * x.element_bits() >= 512) {}

  // Lanes whose result is 0 bypass the arithmetic. An underflow costs some CPUs a hundred cycles, and half the elements
  // of a masked softmax would underflow.
  Lanes Exp(Lanes x) const {
    const Lanes vanishes = x < format_.exp_floor;
    const Lanes zero = x.Splat(0);
    return Select(vanishes, zero, ExpInRange(AtMost(Select(vanishes, zero, x), format_.exp_limit)));
  }

  Lanes ErfOfFloat(Lanes x) const {
    const Lanes size = AtMost(x.Abs(), kErfLimit);
    const Lanes square = size * size;
    const Lanes y = size * Polynomial(square, kErfAbove) / Polynomial(square, kErfBelow);
    return Select(x.Abs() > kErfLimit, x.Splat(1), AtMost(y, 1)) | SignBit(x);
  }

  Lanes ExpInRange(Lanes x) const {
    const auto [n, r] = ReduceByLn2(x, 2 * format_.bias);
    const Lanes one = x.Splat(1);
    const Lanes y = MulAdd(MulAdd(Polynomial(r, format_.expm1), r, one), r, one);
    if (use_avx512_) {
      return Avx512(llvm::Intrinsic::x86_avx512_mask_scalef_ps_512, llvm::Intrinsic::x86_avx512_mask_scalef_pd_512,
                    {y, n.value});
    }
    // The scale 2^n is applied as two normal factors. Only the second product rounds, so this matches scalef exactly.
    const Lanes half = n.low_bits >> 1;
    const Lanes partly_scaled = y * PowerOfTwo(half);
    return partly_scaled * PowerOfTwo(n.low_bits.SubtractBits(half));
  }

  // tanh(x) = t / (t + 2), with t = expm1(2 x).
  Lanes Tanh(Lanes x) const {
    const Lanes size = AtMost(x.Abs(), format_.tanh_limit);
    const auto [n, r] = ReduceByLn2(size + size, format_.bias);
    const Lanes square = r * r;
    const Lanes small = MulAdd(Polynomial(r, format_.expm1), square, r);
    const Lanes scale = PowerOfTwo(n.low_bits);
    const Lanes t = MulAdd(scale, small, scale - 1);
    const Lanes y = t / (t + 2);
    return y | SignBit(x);
  }

  Lanes Log(Lanes x) const {
    const auto [exponent, mantissa] = use_avx512_ ? SplitWithAvx512(x) : Split(x);
    const Lanes y = LogNearOne(mantissa - 1);
    return MulAdd(exponent, x.Splat(format_.ln2_high), MulAdd(exponent, x.Splat(format_.ln2_low), y));
  }

  // cos(x) is sin(x) one quadrant later. Polynomials for both on [-pi/4, pi/4] cost a few more instructions than one
  // on [-pi/2, pi/2], but they save a ULP, and the result never passes 1.
  Lanes SinOrCos(Op op, Lanes x) const {
    const Lanes size = x.Abs();
    const Integer n = RoundProduct(size, 2 / std::numbers::pi, op == Op::kCos ? 1 : 0);
    const Lanes r = SubtractHalfPis(size, n.value);
    const Lanes square = r * r;
    const Lanes cube = r * square;
    const Lanes sine = MulAdd(Polynomial(square, format_.sin), cube, r);
    const Lanes cosine = MulAdd(Polynomial(square, format_.cos), square, x.Splat(1));
    Lanes y = Select((n.low_bits & 1).AnyBit(), cosine, sine);
    Lanes sign = n.low_bits << (x.element_bits() - 2);
    if (op == Op::kSin) sign = sign ^ x;
    y = y ^ SignBit(sign);

    // Further out, n may be off by enough to leave the fitted interval, or its products stop being exact.
    const double limit = !x.is_double() ? 0x1p16 : has_fma_ ? 0x1p40 : 0x1p20;
    return RedoWithLibm(Info(op).name, {x}, size > limit, y);
  }

  // Operands whose squares could leave the normal range are scaled by a power of two.
  Lanes Hypot(Lanes x, Lanes y) const {
    const double limit = x.is_double() ? 0x1p500 : 0x1p50;
    const double shift = x.is_double() ? 0x1p600 : 0x1p90;
    const Lanes size = x.Abs() + y.Abs();
    const auto factor = [&](double if_large) {
      return Select(size > limit, x.Splat(if_large), Select(size < 1 / limit, x.Splat(1 / if_large), x.Splat(1)));
    };
    const Lanes scale = factor(1 / shift);
    const Lanes a = x * scale;
    const Lanes b = y * scale;
    const Lanes root = x.With(x.builder().CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, MulAdd(a, a, b * b).value()));
    const double largest = x.is_double() ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
    const Lanes x_is_infinite = x.Abs() > largest;  // An infinite operand wins over a NaN.
    return Select(x_is_infinite | (y.Abs() > largest), x.Splat(kInfinity), root * factor(shift));
  }

 private:
  struct Integer {
    Lanes value;
    Lanes low_bits;  // The lowest bits of this float hold the value plus an offset, in two's complement.
  };
  struct Reduced {
    Integer n;
    Lanes remainder;
  };
  // The number is mantissa * 2^exponent, with 3/4 <= mantissa < 3/2. Where log is infinite or NaN, so is one of them.
  struct Parts {
    Lanes exponent;
    Lanes mantissa;
  };

  Lanes MulAdd(Lanes x, Lanes y, Lanes z) const {
    if (!has_fma_) return x * y + z;
    return x.With(x.builder().CreateIntrinsic(llvm::Intrinsic::fma, {x.type()}, {x.value(), y.value(), z.value()}));
  }

  // Horner's rule has the fewest instructions. Its latency is hidden by callers that pass several registers at once.
  Lanes Polynomial(Lanes x, std::span<const double> coefficients) const {
    Lanes sum = x.Splat(coefficients.back());
    for (size_t i = coefficients.size() - 1; i-- > 0;) sum = MulAdd(sum, x, x.Splat(coefficients[i]));
    return sum;
  }

  // Rounds by adding a number so large that its last place is 1.
  Integer RoundProduct(Lanes x, double factor, int offset) const {
    const double shift = std::ldexp(1.5, format_.fraction_bits) + offset;
    const Lanes shifted = MulAdd(x, x.Splat(factor), x.Splat(shift));
    return {shifted - shift, shifted};
  }

  Lanes PowerOfTwo(Lanes biased_exponent) const { return biased_exponent << format_.fraction_bits; }

  // Splits x into n ln(2) + remainder.
  Reduced ReduceByLn2(Lanes x, int offset) const {
    const Integer n = RoundProduct(x, std::numbers::log2e, offset);
    const Lanes exact = MulAdd(n.value, x.Splat(-format_.ln2_high), x);
    return {n, MulAdd(n.value, x.Splat(-format_.ln2_low), exact)};
  }

  // Computes x - n pi / 2 by Cody-Waite reduction, which is accurate even where nearly every bit cancels.
  Lanes SubtractHalfPis(Lanes x, Lanes n) const {
    if (has_fma_) {
      for (const double part : format_.half_pi) x = MulAdd(n, x.Splat(-part), x);
      return x;
    }
    if (!x.is_double()) {
      llvm::IRBuilderBase& builder = x.builder();
      llvm::Type* wide = x.type()->getWithNewType(builder.getDoubleTy());
      const Lanes wide_n = n.With(builder.CreateFPExt(n.value(), wide));
      Lanes r = x.With(builder.CreateFPExt(x.value(), wide));
      for (const double part : {kHalfPiShort[0], kHalfPiShort[1] + kHalfPiShort[2]}) r = r - wide_n * part;
      return x.With(builder.CreateFPTrunc(r.value(), x.type()));
    }
    const Lanes exact = x - n * kHalfPiShort[0];
    const Lanes second = n * kHalfPiShort[1];
    const Lanes rounded = exact - second;
    const Lanes lost = (exact - rounded) - second;
    const Lanes r = rounded + (lost - n * kHalfPiShort[2]);
    return r - n * kHalfPiShort[3];
  }

  Parts Split(Lanes x) const {
    const int bits = format_.fraction_bits;
    const Lanes subnormal = x < std::ldexp(1, 1 - format_.bias);
    const Lanes normal = x * Select(subnormal, x.Splat(std::ldexp(1, bits)), x.Splat(1));
    // This carries into the exponent field if the significand is 3/2 or more.
    const Lanes carried = normal.AddBits(x.Splat(1).SubtractBits(x.Splat(0.75)));
    const Lanes mantissa = (carried & ((uint64_t{1} << bits) - 1)).AddBits(x.Splat(0.75));

    // Converts through the last places of a large float, since AVX2 cannot convert 64-bit integers.
    const double shift = std::ldexp(1, bits);
    const Lanes offset = Select(subnormal, x.Splat(shift + format_.bias + bits), x.Splat(shift + format_.bias));
    const Lanes exponent = ((carried >> bits) | x.Splat(shift)) - offset;

    // The NaN has the sign of the one that getmant makes.
    const Lanes not_positive = Select(x < 0, x.Splat(-std::numeric_limits<double>::quiet_NaN()), x.Splat(-kInfinity));
    const Lanes positive = Select(x < kInfinity, exponent, x);
    return {Select(x <= 0, not_positive, positive), mantissa};
  }

  // The instructions handle every special value: getexp gives the infinities, and getmant the NaNs.
  static Parts SplitWithAvx512(Lanes x) {
    constexpr int kAroundOneOrNanIfNegative = 0b1111;
    auto floor_log2 = [](Lanes y) {
      return Avx512(llvm::Intrinsic::x86_avx512_mask_getexp_ps_512, llvm::Intrinsic::x86_avx512_mask_getexp_pd_512,
                    {y});
    };
    const Lanes mantissa = Avx512(llvm::Intrinsic::x86_avx512_mask_getmant_ps_512,
                                  llvm::Intrinsic::x86_avx512_mask_getmant_pd_512, {x}, kAroundOneOrNanIfNegative);
    const Lanes exponent = floor_log2(x);
    return {exponent - floor_log2(mantissa), mantissa};
  }

  // Computes log(1 + f).
  Lanes LogNearOne(Lanes f) const {
    if (!f.is_double()) {
      const Lanes square = f * f;
      return MulAdd(Polynomial(f, format_.log), square, f);
    }
    // In float64 that polynomial would need 20 terms, so this uses log(1 + f) = 2 atanh(s). The leading term 2 s is
    // written as f - s f, so that its main part is exact.
    const Lanes s = f / (f + 2);
    const Lanes square = s * s;
    const Lanes series = Polynomial(square, format_.log);
    return MulAdd(MulAdd(series, square, -f), s, f);
  }

  const Format& format_;
  bool has_fma_;
  bool use_avx512_;  // This changes no result, so narrower vectors can do without it.
};

}  // namespace

std::optional<Lanes> EmitInline(const Target& target, Op op, absl::Span<const Lanes> operands) {
  const Lanes x = operands.front();
  const Emitter emitter(target, x);
  switch (op) {
    case Op::kExp: return emitter.Exp(x);
    case Op::kLog: return emitter.Log(x);
    case Op::kTanh: return emitter.Tanh(x);
    case Op::kSin:
    case Op::kCos: return emitter.SinOrCos(op, x);
    case Op::kErf: return x.is_double() ? std::nullopt : std::optional(emitter.ErfOfFloat(x));
    case Op::kHypot: return emitter.Hypot(x, operands.back());
    default: return std::nullopt;
  }
}

}  // namespace suture::vector_math
