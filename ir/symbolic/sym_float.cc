#include "ir/symbolic/sym_float.h"

#include <bit>
#include <charconv>
#include <cmath>
#include <iterator>
#include <stdexcept>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace suture {
namespace {

using Operation = SymFloat::Operation;

constexpr const char* kArithmeticSigns[] = {" + ", " - ", " * ", " / ", " // ", " % "};

bool Divides(Operation operation) { return operation >= Operation::kDivide && operation <= Operation::kRemainder; }

// The remainder has the sign of the divisor.
std::pair<double, double> QuotientAndRemainder(double a, double b) {
  const double truncated = std::fmod(a, b);
  const bool wraps = truncated != 0 && (truncated < 0) != (b < 0);
  const double near = (a - truncated) / b - (wraps ? 1 : 0);
  const double whole = near - std::floor(near) > 0.5 ? std::floor(near) + 1 : std::floor(near);
  const double remainder = wraps ? truncated + b : truncated;
  return {near == 0 ? std::copysign(0.0, a / b) : whole, truncated == 0 ? std::copysign(0.0, b) : remainder};
}

std::optional<double> Compute(Operation operation, double a, double b) {
  if (Divides(operation) && b == 0) return std::nullopt;
  switch (operation) {
    case Operation::kAdd: return a + b;
    case Operation::kSubtract: return a - b;
    case Operation::kMultiply: return a * b;
    case Operation::kDivide: return a / b;
    case Operation::kFloorDivide: return QuotientAndRemainder(a, b).first;
    case Operation::kRemainder: return QuotientAndRemainder(a, b).second;
    case Operation::kMin: return b < a ? b : a;
    case Operation::kMax: return b > a ? b : a;
  }
  return std::nullopt;
}

// Returns whether `b` is a right identity. Adding 0.0 is not one, since it turns -0.0 into 0.0.
bool ChangesNothing(Operation operation, double b) {
  if (operation == Operation::kMultiply || operation == Operation::kDivide) return b == 1;
  if (operation == Operation::kAdd) return b == 0 && std::signbit(b);
  return operation == Operation::kSubtract && b == 0 && !std::signbit(b);
}

std::string Shortest(double value) {
  if (std::isnan(value)) return "nan";
  char buffer[32];
  const std::string text(std::begin(buffer), std::to_chars(std::begin(buffer), std::end(buffer), value).ptr);
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

}  // namespace

struct SymFloat::Node {
  enum class Kind : uint8_t { kConstant, kSymbol, kInteger, kOperation };
  Kind kind;
  double constant = 0;
  SymInt integer;  // For kSymbol, this is the integer symbol that holds the float's bits.
  Operation operation = Operation::kAdd;
  std::vector<SymFloat> operands;
};

SymFloat::SymFloat(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}
SymFloat::SymFloat(double value) : SymFloat(Node{.kind = Node::Kind::kConstant, .constant = value}) {}
SymFloat::SymFloat(const SymInt& value)
    : SymFloat(value.is_constant()
                   ? Node{.kind = Node::Kind::kConstant, .constant = static_cast<double>(value.constant())}
                   : Node{.kind = Node::Kind::kInteger, .integer = value}) {}

SymFloat SymFloat::Symbol(int id) { return SymFloat(Node{.kind = Node::Kind::kSymbol, .integer = SymInt::Symbol(id)}); }

SymFloat SymFloat::Apply(Operation operation, const SymFloat& a, const SymFloat& b) {
  const std::optional<double> x = a.AsConstant();
  const std::optional<double> y = b.AsConstant();
  if (Divides(operation) && y == 0.0) throw std::overflow_error("a float is divided by zero");
  if (x && y) return SymFloat(*Compute(operation, *x, *y));
  const bool commutes = operation == Operation::kAdd || operation == Operation::kMultiply;
  if (commutes && (x || (!y && b.ToString() < a.ToString()))) return Apply(operation, b, a);
  if (y && ChangesNothing(operation, *y)) return a;
  if (operation >= Operation::kMin && a == b) return a;
  const bool negates = operation == Operation::kMultiply && y == -1.0;
  if (negates && a.node_->operation == Operation::kMultiply && a.node_->operands[1] == b) return a.node_->operands[0];
  return SymFloat(Node{.kind = Node::Kind::kOperation, .operation = operation, .operands = {a, b}});
}

std::optional<double> SymFloat::AsConstant() const {
  return node_->kind == Node::Kind::kConstant ? std::optional(node_->constant) : std::nullopt;
}

std::optional<int> SymFloat::AsSymbol() const {
  return node_->kind == Node::Kind::kSymbol ? node_->integer.AsSymbol() : std::nullopt;
}

std::optional<double> SymFloat::TryEvaluate(SymbolValues symbols) const {
  if (node_->kind == Node::Kind::kConstant) return node_->constant;
  if (node_->kind == Node::Kind::kOperation) {
    const std::optional<double> a = node_->operands[0].TryEvaluate(symbols);
    const std::optional<double> b = node_->operands[1].TryEvaluate(symbols);
    return a && b ? Compute(node_->operation, *a, *b) : std::nullopt;
  }
  const std::optional<int64_t> integer = node_->integer.TryEvaluate(symbols);
  if (!integer) return std::nullopt;
  return node_->kind == Node::Kind::kSymbol ? std::bit_cast<double>(*integer) : static_cast<double>(*integer);
}

void SymFloat::ForEachSymbol(absl::FunctionRef<void(int)> visit) const {
  node_->integer.ForEachSymbol(visit);
  for (const SymFloat& operand : node_->operands) operand.ForEachSymbol(visit);
}

std::string SymFloat::ToString(SymbolNames names) const {
  if (node_->kind == Node::Kind::kConstant) return Shortest(node_->constant);
  if (node_->kind == Node::Kind::kSymbol) return node_->integer.ToString(names);
  if (node_->kind == Node::Kind::kInteger) return absl::StrCat("float(", node_->integer.ToString(names), ")");
  const std::string a = node_->operands[0].ToString(names);
  const std::string b = node_->operands[1].ToString(names);
  if (node_->operation < Operation::kMin)
    return absl::StrCat("(", a, kArithmeticSigns[static_cast<int>(node_->operation)], b, ")");
  return absl::StrCat(node_->operation == Operation::kMin ? "min(" : "max(", a, ", ", b, ")");
}

}  // namespace suture
