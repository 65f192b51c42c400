#include "ir/symbolic/sym_bool.h"

#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace suture {
namespace {

using Comparison = SymBool::Comparison;

constexpr const char* kComparisonSigns[] = {" < ", " <= ", " == "};

bool Holds(Comparison comparison, double a, double b) {
  switch (comparison) {
    case Comparison::kLess: return a < b;
    case Comparison::kLessEqual: return a <= b;
    case Comparison::kEqual: return a == b;
    case Comparison::kIdentical: return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
  }
  return false;
}

}  // namespace

struct SymBool::Node {
  Kind kind;
  Condition condition{};
  Comparison comparison = Comparison::kEqual;
  bool is_negated = false;  // With NaN, `not a < b` is not `b <= a`.
  std::vector<SymFloat> floats;
  std::vector<SymBool> operands;
};

SymBool::SymBool(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}
SymBool::SymBool(bool value) : SymBool(Equal(value ? 0 : 1, 0)) {}
SymBool::SymBool(const Condition& condition) : SymBool(Node{Kind::kIntegers, condition.Canonical()}) {}

SymBool SymBool::Compare(Comparison comparison, const SymFloat& a, const SymFloat& b) {
  const std::optional<double> x = a.AsConstant();
  const std::optional<double> y = b.AsConstant();
  if (x && y) return SymBool(Holds(comparison, *x, *y));
  if (comparison >= Comparison::kEqual && (x || (!y && b.ToString() < a.ToString()))) return Compare(comparison, b, a);
  Node node{.kind = Kind::kFloats, .comparison = comparison};
  node.floats = {a, b};
  return SymBool(std::move(node));
}

SymBool SymBool::Join(Kind kind, absl::Span<const SymBool> operands) {
  const bool decisive = kind == Kind::kOr;
  std::map<std::string, SymBool> by_text;
  for (const SymBool& operand : operands) {
    if (operand.AsConstant() == decisive) return operand;
    if (operand.AsConstant()) continue;
    for (const SymBool& part : operand.kind() == kind ? operand.operands() : absl::MakeConstSpan(&operand, 1)) {
      by_text.emplace(part.ToString(), part);
    }
  }
  Node node{kind};
  for (const auto& [text, part] : by_text) {
    if (part.operands().empty() && by_text.contains((!part).ToString())) return SymBool(decisive);
    node.operands.push_back(part);
  }
  if (node.operands.size() <= 1) return node.operands.empty() ? SymBool(!decisive) : node.operands[0];
  return SymBool(std::move(node));
}

SymBool SymBool::operator!() const {
  if (kind() == Kind::kIntegers) return SymBool(!condition());
  Node node = *node_;
  node.is_negated = !node.is_negated;
  if (kind() == Kind::kFloats) return SymBool(std::move(node));
  for (SymBool& operand : node.operands) operand = !operand;
  return Join(kind() == Kind::kAnd ? Kind::kOr : Kind::kAnd, node.operands);
}

SymBool::Kind SymBool::kind() const { return node_->kind; }
const Condition& SymBool::condition() const { return node_->condition; }
absl::Span<const SymBool> SymBool::operands() const { return node_->operands; }

std::optional<bool> SymBool::AsConstant() const {
  if (kind() != Kind::kIntegers || !condition().difference.is_constant()) return std::nullopt;
  return condition().Holds({});
}

std::optional<bool> SymBool::TryEvaluate(SymbolValues symbols) const {
  if (kind() == Kind::kIntegers) {
    return condition().difference.TryEvaluate(symbols) ? std::optional(condition().Holds(symbols)) : std::nullopt;
  }
  if (kind() == Kind::kFloats) {
    const std::optional<double> a = node_->floats[0].TryEvaluate(symbols);
    const std::optional<double> b = node_->floats[1].TryEvaluate(symbols);
    return a && b ? std::optional(Holds(node_->comparison, *a, *b) != node_->is_negated) : std::nullopt;
  }
  const bool decisive = kind() == Kind::kOr;
  std::optional<bool> answer = !decisive;
  for (const SymBool& operand : operands()) {
    const std::optional<bool> value = operand.TryEvaluate(symbols);
    if (value == decisive) return decisive;
    if (!value) answer.reset();
  }
  return answer;
}

void SymBool::ForEachSymbol(absl::FunctionRef<void(int)> visit) const {
  condition().difference.ForEachSymbol(visit);
  for (const SymFloat& value : node_->floats) value.ForEachSymbol(visit);
  for (const SymBool& operand : operands()) operand.ForEachSymbol(visit);
}

std::string SymBool::ToString(SymbolNames names) const {
  if (const std::optional<bool> constant = AsConstant()) return *constant ? "True" : "False";
  if (kind() == Kind::kIntegers) return condition().ToString(names);
  if (kind() == Kind::kFloats) {
    const std::string a = node_->floats[0].ToString(names);
    const std::string b = node_->floats[1].ToString(names);
    if (node_->is_negated && node_->comparison == Comparison::kEqual) return absl::StrCat(a, " != ", b);
    const char* negation = node_->is_negated ? "not " : "";
    if (node_->comparison == Comparison::kIdentical) return absl::StrCat(negation, "identical(", a, ", ", b, ")");
    return absl::StrCat(negation, a, kComparisonSigns[static_cast<int>(node_->comparison)], b);
  }
  std::string text;
  for (const SymBool& operand : operands()) {
    if (!text.empty()) text += kind() == Kind::kAnd ? " and " : " or ";
    text += operand.operands().empty() ? operand.ToString(names) : absl::StrCat("(", operand.ToString(names), ")");
  }
  return text;
}

}  // namespace suture
