#include "backend/math/vector_math_powers.h"

#include <cmath>
#include <optional>

#include "llvm/IR/PatternMatch.h"

namespace suture::vector_math {
namespace {

// An exponent is *simple* if it is a multiple of one half whose whole part has at most this many bits.
constexpr int kExponentBits = 4;
constexpr double kSimpleLimit = 1 << kExponentBits;

Lanes Intrinsic(llvm::Intrinsic::ID id, Lanes x) { return x.With(x.builder().CreateUnaryIntrinsic(id, x.value())); }
Lanes Root(Lanes x) { return Intrinsic(llvm::Intrinsic::sqrt, x); }
Lanes Equals(Lanes x, Lanes y) { return x.With(x.builder().CreateFCmpOEQ(x.value(), y.value())); }
Lanes Not(Lanes mask) { return mask.With(mask.builder().CreateNot(mask.value())); }

Lanes FusedProduct(Lanes a, Lanes b, Lanes c) {
  return a.With(a.builder().CreateIntrinsic(llvm::Intrinsic::fma, {a.type()}, {a.value(), b.value(), c.value()}));
}

std::optional<double> ConstantOf(Lanes x) {
  const llvm::APFloat* value = nullptr;
  if (!llvm::PatternMatch::match(x.value(), llvm::PatternMatch::m_APFloat(value))) return std::nullopt;
  return x.is_double() ? value->convertToDouble() : value->convertToFloat();
}

// Works like Select, but skips the code of `yes` if no lane wants it.
Lanes SelectIfAny(Lanes mask, absl::FunctionRef<Lanes()> yes, Lanes no) {
  llvm::IRBuilderBase& builder = mask.builder();
  llvm::BasicBlock* before = builder.GetInsertBlock();
  auto* wanted = llvm::BasicBlock::Create(builder.getContext(), "some", before->getParent());
  auto* after = llvm::BasicBlock::Create(builder.getContext(), "", before->getParent());
  builder.CreateCondBr(mask.type()->isVectorTy() ? builder.CreateOrReduce(mask.value()) : mask.value(), wanted, after);
  builder.SetInsertPoint(wanted);
  const Lanes chosen = Select(mask, yes(), no);
  wanted = builder.GetInsertBlock();
  builder.CreateBr(after);
  builder.SetInsertPoint(after);
  llvm::PHINode* merged = builder.CreatePHI(no.type(), 2);
  merged->addIncoming(no.value(), before);
  merged->addIncoming(chosen.value(), wanted);
  return no.With(merged);
}

// A product and its rounding error, which keeps a long chain of multiplications within 1 ULP.
struct Compensated {
  Lanes value;
  Lanes error;

  Compensated Squared() const {
    const Lanes square = value * value;
    return {square, FusedProduct(value + value, error, FusedProduct(value, value, -square))};
  }
  Compensated Times(Lanes x) const {
    const Lanes product = value * x;
    return {product, FusedProduct(error, x, FusedProduct(value, x, -product))};
  }
};

Compensated WholePower(Lanes x, int exponent) {
  if (exponent <= 1) return {exponent == 1 ? x : x.Splat(1), x.Splat(0)};
  const Compensated square = WholePower(x, exponent / 2).Squared();
  return exponent % 2 == 1 ? square.Times(x) : square;
}

// This takes the same steps for an exponent in each lane, and further ones that are exact.
Compensated WholePower(Lanes x, Lanes exponent) {
  Compensated power{x.Splat(1), x.Splat(0)};
  for (int weight = 1 << (kExponentBits - 1); weight > 0; weight /= 2) {
    const Lanes has_bit = exponent > weight - 0.25;
    power = power.Squared().Times(Select(has_bit, x, x.Splat(1)));
    exponent = Select(has_bit, exponent - weight, exponent);
  }
  return power;
}

// Outside this range a product or its error may have overflowed or lost bits.
Lanes IsWellInRange(Lanes x) {
  const double limit = x.is_double() ? 0x1p960 : 0x1p100;
  return (x.Abs() < limit) & (x.Abs() > 1 / limit);
}

// Finishes a simple power. `chosen` marks the lanes whose result is wanted.
Lanes SimplePower(Lanes base, Lanes exponent, Compensated whole, Lanes chosen) {
  const std::optional<double> known = ConstantOf(exponent);
  const Lanes one = base.Splat(1);
  const Lanes is_zero = Equals(base, base.Splat(0));
  Lanes power = Select(is_zero, whole.value, whole.value + whole.error);
  if (!known || *known != std::trunc(*known)) {
    const Lanes has_half = chosen & Not(Equals(exponent, Intrinsic(llvm::Intrinsic::trunc, exponent)));
    power = Select(has_half, (power * Root(Select(has_half, base, one))).Abs(), power);
  }
  const Lanes is_extreme = chosen & Not(IsWellInRange(power) | is_zero) & Equals(base, base);
  if (!known || *known < 0) power = Select(exponent < 0, one / Select(exponent < 0, power, one), power);
  return RedoWithLibm("pow", {base, exponent}, is_extreme, power);
}

}  // namespace

// The frontend has already expanded the constants -1, 0, 1, 2, 3 and 4, and NumPy's 0.5. Lanes that have such an
// exponent only at run time use its formulas.
Lanes EmitPower(const Target& target, Lanes base, Lanes exponent, absl::FunctionRef<Lanes()> general) {
  const auto is = [&](double value) { return Equals(exponent, base.Splat(value)); };
  // The lanes outside `mask` become 1, so that they set no status flags.
  const auto base_if = [&](Lanes mask) { return Select(mask, base, base.Splat(1)); };
  const std::optional<double> known = ConstantOf(exponent);
  if (known == 0.5) return Root(Select(Equals(base, base.Splat(-INFINITY)), -base, base)).Abs();
  if (known && !(*known == std::trunc(*known) && *known >= -1 && *known <= 4)) {
    if (!target.has_fma() || !(std::abs(*known) < kSimpleLimit) || 2 * *known != std::trunc(2 * *known))
      return general();
    return SimplePower(base, exponent, WholePower(base, static_cast<int>(std::abs(*known))),
                       Equals(exponent, exponent));
  }
  const Lanes is_root = is(0.5) & (base > 0);
  const Lanes is_product = is(2) | is(3) | is(4);
  const Lanes is_formula = is_root | is_product | is(-1);
  const Lanes square = base_if(is_product) * base_if(is_product);
  Lanes power = square * Select(is(4), square, base_if(is(3)));
  Lanes is_done = is_product;
  const auto add = [&](Lanes mask, absl::FunctionRef<Lanes()> compute) {
    power = SelectIfAny(mask, compute, power);
    is_done = is_done | mask;
  };
  add(is_root, [&] { return Root(base_if(is_root)); });
  add(is(-1), [&] { return base.Splat(1) / base_if(is(-1)); });
  if (target.has_fma()) {
    const Lanes size = Select(exponent.Abs() < kSimpleLimit, exponent.Abs(), base.Splat(0.25));
    const Lanes is_simple =
        Equals(size + size, Intrinsic(llvm::Intrinsic::trunc, size + size)) & Not(is_formula | is(0) | is(0.5) | is(1));
    add(is_simple,
        [&] { return SimplePower(base_if(is_simple), exponent, WholePower(base_if(is_simple), size), is_simple); });
  }
  return SelectIfAny(Not(is_done), general, power);
}

std::optional<Lanes> EmitStrictPower(const Target& target, Lanes base, Lanes exponent) {
  // The library is within 0.55 ULP, so it gives the nearest double unless the exact power is near a tie.
  constexpr double kNudge = 0.5 / 0.45;
  const double known = ConstantOf(exponent).value_or(0);
  const bool is_whole = known >= 2 && known < kSimpleLimit && known == std::trunc(known);
  if (!base.is_double() || !target.has_fma() || !(is_whole || known == 0.5)) return std::nullopt;
  Compensated power = is_whole ? WholePower(base, static_cast<int>(known)) : Compensated{Root(base), base};
  if (!is_whole) {
    power.error = FusedProduct(-power.value, power.value, base) / (power.value + power.value);
  } else if (known > 2) {
    const Lanes nearest = power.value + power.error;
    power = {nearest, (power.value - nearest) + power.error};
  }
  const Lanes nudged = FusedProduct(power.error, base.Splat(kNudge), power.value);
  const Lanes is_doubtful = Not(Equals(nudged, power.value)) | (power.value.Abs() < (is_whole ? 0x1p-900 : 0x1p-450));
  return RedoWithLibm("pow", {base, exponent}, is_doubtful, power.value);
}

}  // namespace suture::vector_math
