#include "passes/autodiff/rules.h"

#include <algorithm>
#include <limits>
#include <numbers>
#include <stdexcept>
#include <string>
#include <utility>

namespace suture {
namespace {

// This gives a rule the terms of `z = op(x, y)`, and the gradient `g` of z.
struct At {
  RuleContext& context;
  Value g;

  Value x() const { return context.Operand(0); }
  Value y() const { return context.Operand(1); }
  Value z() const { return context.Result(); }
};

Value Of(Op op, Value x) { return Apply(op, {x}); }
Value Sqrt(Value x) { return Of(Op::kSqrt, x); }
Value Square(Value x) { return x * x; }
Value Only(Value condition, Value g) { return Select(condition, g, Like(g, 0)); }
Value Sign(Value x) { return Cast(x > 0, x.dtype()) - Cast(x < 0, x.dtype()); }
// On a tie, each operand gets half of the gradient.
Value UnlessBelow(Value own, Value other, Value g) { return Only(~(own < other), Select(own == other, g * 0.5, g)); }

// Returns zero at the origin, and wherever the squares underflow.
Value InverseSquaredRadius(const At& at) {
  const Value squared = Square(at.x()) + Square(at.y());
  return Only(squared != 0, 1 / squared);
}

struct Rule {
  Op op;
  Value (*first)(const At&);  // A null function means that the operand's gradient is zero.
  Value (*second)(const At&);
};

#define SUTURE_SLOPE(expression) [](const At& at) -> Value { return expression; }

constexpr Rule kRules[] = {
    {Op::kCast, SUTURE_SLOPE(Cast(at.g, at.context.operand_node(0).dtype))},
    {Op::kAdd, SUTURE_SLOPE(at.g), SUTURE_SLOPE(at.g)},
    {Op::kSub, SUTURE_SLOPE(at.g), SUTURE_SLOPE(-at.g)},
    {Op::kMul, SUTURE_SLOPE(at.g* at.y()), SUTURE_SLOPE(at.g* at.x())},
    {Op::kDiv, SUTURE_SLOPE(at.g / at.y()), SUTURE_SLOPE(-at.g*(at.x() / at.y() / at.y()))},
    {Op::kRemainder, SUTURE_SLOPE(at.g), SUTURE_SLOPE(-at.g* Of(Op::kTrunc, at.x() / at.y()))},
    {Op::kPow, SUTURE_SLOPE(Only(at.y() != 0, at.g*(at.y() * Apply(Op::kPow, {at.x(), at.y() - 1})))),
     SUTURE_SLOPE(at.g* Only(~((at.x() == 0) & (at.y() >= 0)), at.z() * Of(Op::kLog, at.x())))},
    {Op::kNeg, SUTURE_SLOPE(-at.g)},
    {Op::kAbs, SUTURE_SLOPE(at.g* Sign(at.x()))},
    {Op::kMaximum, SUTURE_SLOPE(UnlessBelow(at.x(), at.y(), at.g)), SUTURE_SLOPE(UnlessBelow(at.y(), at.x(), at.g))},
    {Op::kMinimum, SUTURE_SLOPE(UnlessBelow(at.y(), at.x(), at.g)), SUTURE_SLOPE(UnlessBelow(at.x(), at.y(), at.g))},
    {Op::kSqrt, SUTURE_SLOPE(at.g / (2 * at.z()))},
    {Op::kFloor},
    {Op::kCeil},
    {Op::kTrunc},
    {Op::kRint},
    {Op::kCopySign, SUTURE_SLOPE(at.g* Only(at.x() != 0, at.z() / at.x()))},
    {Op::kExp, SUTURE_SLOPE(at.g* at.z())},
    {Op::kExp2, SUTURE_SLOPE(at.g* at.z() * std::numbers::ln2)},
    {Op::kExpm1, SUTURE_SLOPE(at.g*(at.z() + 1))},
    {Op::kLog, SUTURE_SLOPE(at.g / at.x())},
    {Op::kLog2, SUTURE_SLOPE(at.g / (at.x() * std::numbers::ln2))},
    {Op::kLog10, SUTURE_SLOPE(at.g / (at.x() * std::numbers::ln10))},
    {Op::kLog1p, SUTURE_SLOPE(at.g / (at.x() + 1))},
    {Op::kSin, SUTURE_SLOPE(at.g* Of(Op::kCos, at.x()))},
    {Op::kCos, SUTURE_SLOPE(-at.g* Of(Op::kSin, at.x()))},
    {Op::kTan, SUTURE_SLOPE(at.g * (1 + Square(at.z())))},
    {Op::kAsin, SUTURE_SLOPE(at.g / Sqrt(1 - Square(at.x())))},
    {Op::kAcos, SUTURE_SLOPE(-at.g / Sqrt(1 - Square(at.x())))},
    {Op::kAtan, SUTURE_SLOPE(at.g / (1 + Square(at.x())))},
    {Op::kAtan2, SUTURE_SLOPE(at.g* at.y() * InverseSquaredRadius(at)),
     SUTURE_SLOPE(-at.g* at.x() * InverseSquaredRadius(at))},
    {Op::kSinh, SUTURE_SLOPE(at.g* Of(Op::kCosh, at.x()))},
    {Op::kCosh, SUTURE_SLOPE(at.g* Of(Op::kSinh, at.x()))},
    {Op::kTanh, SUTURE_SLOPE(at.g * (1 - Square(at.z())))},
    {Op::kAsinh, SUTURE_SLOPE(at.g / Sqrt(Square(at.x()) + 1))},
    {Op::kAcosh, SUTURE_SLOPE(at.g / Sqrt(Square(at.x()) - 1))},
    {Op::kAtanh, SUTURE_SLOPE(at.g / (1 - Square(at.x())))},
    {Op::kCbrt, SUTURE_SLOPE(at.g / (3 * Square(at.z())))},
    {Op::kErf, SUTURE_SLOPE(at.g * (2 * std::numbers::inv_sqrtpi) * Of(Op::kExp, -Square(at.x())))},
    {Op::kErfc, SUTURE_SLOPE(at.g * (-2 * std::numbers::inv_sqrtpi) * Of(Op::kExp, -Square(at.x())))},
    {Op::kHypot, SUTURE_SLOPE(at.g* at.x() / at.z()), SUTURE_SLOPE(at.g* at.y() / at.z())},
};

#undef SUTURE_SLOPE

void ThroughElementwise(const At& at) {
  const Op op = at.context.node().op;
  const Rule* rule = std::ranges::find(kRules, op, &Rule::op);
  if (rule == std::end(kRules)) throw std::logic_error("`" + std::string(Info(op).name) + "` has no derivative");
  for (int position = 0; position < Info(op).arity; ++position) {
    if (!at.context.Wants(position)) continue;
    const auto slope = position == 0 ? rule->first : rule->second;
    if (slope != nullptr) {
      at.context.Give(position, slope(at));
    } else {
      at.context.GiveZero(position);
    }
  }
}

void ThroughSelect(const At& at) {
  if (at.context.Wants(1)) at.context.Give(1, Only(at.x(), at.g));
  if (at.context.Wants(2)) at.context.Give(2, Select(at.x(), Like(at.g, 0), at.g));
}

Value ThroughReduction(const At& at) {
  const Node& node = at.context.node();
  const auto spread = [&](Value reduced) { return Unreduce(reduced, at.context.operand_node(0).shape, node.axes); };
  const auto count = [&](Value which) { return Reduce(Op::kSum, Cast(which, node.dtype), node.axes); };
  if (node.op == Op::kSum) return spread(at.g);
  if (node.op == Op::kProd) {
    // The derivative is the product of the other elements, which must be found without dividing by zero.
    const Value is_zero = at.x() == 0;
    const Value factors = Select(is_zero, Like(at.g, 1), at.x());
    const Value others = spread(at.g * Reduce(Op::kProd, factors, node.axes)) / factors;
    const Value other_zeros = spread(count(is_zero)) - Cast(is_zero, node.dtype);
    // If exactly one other element is zero, it stays a factor, so that second derivatives are right.
    const Value own = Only(is_zero, at.x());
    const Value zero = spread(Reduce(Op::kSum, own, node.axes)) - own;
    return Select(other_zeros == 0, others, Only(other_zeros == 1, others * zero));
  }
  const Value is_extreme = (at.x() == spread(at.z())) | (at.x() != at.x());
  return Only(is_extreme, spread(at.g / count(is_extreme)));
}

Value Reversed(Value x, int axis) {
  IndexMap map = IdentityMap(x.rank());
  map[axis].strides[axis] = -1;
  map[axis].offset = x.shape()[axis] - 1;
  return View(x, x.shape(), std::move(map));
}

Value ThroughRunningSum(const At& at) {
  const int axis = at.context.node().axes[0];
  return Reversed(Scan(Op::kCumSum, Reversed(at.g, axis), axis), axis);
}

Value Transposed(Value x) {
  Shape shape = x.shape();
  Axes axes = AllAxes(x.rank());
  std::swap(shape.back(), shape.end()[-2]);
  std::swap(axes.back(), axes.end()[-2]);
  return View(x, shape, MapAxes(axes, x.rank()));
}

Value Times(Value left, Value right, bool is_column_major = false) {
  return is_column_major ? Transposed(Apply(Op::kMatmul, {Transposed(right), Transposed(left)}))
                         : Apply(Op::kMatmul, {left, right});
}

void ThroughMatmul(const At& at) {
  if (at.context.Wants(1)) at.context.Give(1, Times(Transposed(at.x()), at.g, at.context.IsColumnMajor(1)));
  if (at.context.Wants(0)) at.context.Give(0, Times(at.g, Transposed(at.y()), at.context.IsColumnMajor(0)));
}

// Recomputes the softmax weights, since the forward pass of attention does not keep them.
Value AttentionWeights(const At& at) {
  constexpr double kLowest = -std::numeric_limits<double>::infinity();
  Value scores = Times(at.x(), Transposed(at.y())) + at.context.Operand(3);
  const Shape shape = scores.shape();
  const int last = scores.rank() - 1;
  const auto index = [&](int axis) {
    return Cast(scores.builder().Index(shape, AlongAxis(axis, last + 1)), DType::kI32);
  };
  if (at.context.node().op == Op::kCausalAttention)
    scores = Select(index(last) <= index(last - 1), scores, Like(scores, kLowest));
  const Value peak = Reduce(Op::kMax, scores, {last});
  const Value is_masked = peak == kLowest;
  const Value weights = Of(Op::kExp, scores - Unreduce(Only(~is_masked, peak), shape, {last}));
  const Value total = Select(is_masked, Like(peak, 1), Reduce(Op::kSum, weights, {last}));
  return weights * Unreduce(1 / total, shape, {last});
}

void ThroughAttention(const At& at) {
  RuleContext& context = at.context;
  const Value weights = AttentionWeights(at);
  if (context.Wants(2)) context.Give(2, Times(Transposed(weights), at.g));
  if (!context.Wants(0) && !context.Wants(1) && !context.Wants(3)) return;
  const Axes last = {weights.rank() - 1};
  const Value of_weights = Times(at.g, Transposed(context.Operand(2)));
  const Value of_scores =
      weights * (of_weights - Unreduce(Reduce(Op::kSum, weights * of_weights, last), weights.shape(), last));
  if (context.Wants(0)) context.Give(0, Times(of_scores, at.y()));
  if (context.Wants(1)) context.Give(1, Times(Transposed(of_scores), at.x()));
  if (context.Wants(3)) context.Give(3, of_scores);
}

}  // namespace

void ApplyRule(RuleContext& context, Value gradient) {
  const At at{context, gradient};
  const Op op = context.node().op;
  if (op == Op::kSelect) return ThroughSelect(at);
  if (op == Op::kCumSum) return context.Give(0, ThroughRunningSum(at));
  if (op == Op::kMatmul) return ThroughMatmul(at);
  if (IsAttention(op)) return ThroughAttention(at);
  if (IsReduction(op)) {
    context.Give(0, ThroughReduction(at));
  } else {
    ThroughElementwise(at);
  }
}

}  // namespace suture
