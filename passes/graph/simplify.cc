#include "passes/graph/simplify.h"

#include <cmath>

#include "passes/graph/rewrite.h"

namespace suture {
namespace {

using Result = std::optional<Value>;

// A rule replaces `op(x, y)` by `rewrite(x, y)`, unless that is nullopt. For a unary op, `y` is `x`.
struct Rule {
  Op op;
  Result (*rewrite)(Value x, Value y);
  bool commutes = false;
};

bool Is(Value x, double constant) { return x.AsConstant() == Scalar::FromFloat(x.dtype(), constant); }
bool IsNotFloat(Value x) { return !IsFloat(x.dtype()); }
Result If(bool condition, Value x) { return condition ? Result(x) : std::nullopt; }
Result OperandOf(Op op, Value x) { return x.node().op == op ? Result({x.builder(), x.node().args[0]}) : std::nullopt; }

// This is exact only for a power of two whose reciprocal is a normal number.
Result MultiplyByReciprocal(Value x, Value y) {
  const std::optional<Scalar> divisor = y.AsConstant();
  int exponent = 0;
  if (!divisor || std::fabs(std::frexp(divisor->as_float(), &exponent)) != 0.5 || std::abs(exponent) > 120) return {};
  return x * (1 / divisor->as_float());
}

Result ExpandIntegerPower(Value x, Value y) {
  const std::optional<Scalar> exponent = y.AsConstant();
  if (!IsNotFloat(x) || !exponent || exponent->as_unsigned() > 64) return std::nullopt;
  Value power = Like(x, 1);
  for (uint64_t rest = exponent->as_unsigned(); rest != 0; rest >>= 1) {
    if ((rest & 1) != 0) power = Is(power, 1) ? x : power * x;
    if (rest > 1) x = x * x;
  }
  return power;
}

// Each rule makes the graph cheaper.
constexpr Rule kRules[] = {
    {Op::kNeg, [](Value x, Value) { return OperandOf(Op::kNeg, x); }},
    {Op::kNot, [](Value x, Value) { return OperandOf(Op::kNot, x); }},
    {Op::kAbs, [](Value x, Value) { return If(IsUnsigned(x.dtype()) || x.node().op == Op::kAbs, x); }},
    // The identity for floats is -0.0, since -0.0 + 0.0 is +0.0.
    {Op::kAdd, [](Value x, Value y) { return If(Is(y, -0.0), x); }, true},
    {Op::kSub, [](Value x, Value y) { return If(Is(y, 0), x); }},
    {Op::kMul, [](Value x, Value y) { return If(Is(y, 1), x); }, true},
    {Op::kMul, [](Value x, Value y) { return If(IsNotFloat(x) && Is(y, 0), y); }, true},
    {Op::kDiv, [](Value x, Value y) { return If(Is(y, 1), x); }},
    {Op::kDiv, MultiplyByReciprocal},
    {Op::kPow, ExpandIntegerPower},
    {Op::kAnd, [](Value x, Value y) { return If(Is(y, -1) || x.id() == y.id(), x); }, true},
    {Op::kAnd, [](Value, Value y) { return If(Is(y, 0), y); }, true},
    {Op::kOr, [](Value x, Value y) { return If(Is(y, 0) || x.id() == y.id(), x); }, true},
    {Op::kMaximum, [](Value x, Value y) { return If(y.AsConstant() == Scalar::Lowest(x.dtype()), x); }, true},
    {Op::kMinimum, [](Value x, Value y) { return If(y.AsConstant() == Scalar::Highest(x.dtype()), x); }, true},
};

Result ApplyRules(Builder& builder, const Node& node) {
  if (!IsElementwise(node.op)) return std::nullopt;
  const Value x(builder, node.args.front());
  const Value y(builder, node.args.back());
  if (node.op == Op::kSelect && x.AsConstant())
    return Broadcast(Is(x, 1) ? Value(builder, node.args[1]) : y, node.shape);
  for (const Rule& rule : kRules) {
    if (rule.op != node.op) continue;
    Result result = rule.rewrite(x, y);
    if (!result && rule.commutes) result = rule.rewrite(y, x);
    if (result) return Broadcast(*result, node.shape);
  }
  return std::nullopt;
}

}  // namespace

bool Simplify(Graph& graph) { return Rewrite(graph, ApplyRules); }

}  // namespace suture
