#include "ir/symbolic/sym_value.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"

namespace suture {
namespace {

using Comparison = SymBool::Comparison;
using Operation = SymFloat::Operation;
using Int = const SymInt&;
using Float = const SymFloat&;

// This limit bounds the time and the recursion depth of every later operation on a value.
constexpr size_t kLongestText = 2048;

template <Operation Which>
SymValue Arithmetic(Float a, Float b) {
  return SymFloat::Apply(Which, a, b);
}

template <Comparison Which, bool Swapped = false>
SymValue Compare(Float a, Float b) {
  return SymBool::Compare(Which, Swapped ? b : a, Swapped ? a : b);
}

struct NumericOperator {
  std::string_view name;
  SymValue (*on_ints)(Int, Int);  // If this is null, ints are converted to floats.
  SymValue (*on_floats)(Float, Float);
};

constexpr NumericOperator kOperators[] = {
    {"+", [](Int a, Int b) -> SymValue { return a + b; }, Arithmetic<Operation::kAdd>},
    {"-", [](Int a, Int b) -> SymValue { return a - b; }, Arithmetic<Operation::kSubtract>},
    {"*", [](Int a, Int b) -> SymValue { return a * b; }, Arithmetic<Operation::kMultiply>},
    {"/", nullptr, Arithmetic<Operation::kDivide>},
    {"//", [](Int a, Int b) -> SymValue { return FloorDiv(a, b); }, Arithmetic<Operation::kFloorDivide>},
    {"%", [](Int a, Int b) -> SymValue { return Mod(a, b); }, Arithmetic<Operation::kRemainder>},
    {"min", [](Int a, Int b) -> SymValue { return Min(a, b); }, Arithmetic<Operation::kMin>},
    {"max", [](Int a, Int b) -> SymValue { return Max(a, b); }, Arithmetic<Operation::kMax>},
    {"<", [](Int a, Int b) -> SymValue { return SymBool(a < b); }, Compare<Comparison::kLess>},
    {"<=", [](Int a, Int b) -> SymValue { return SymBool(a <= b); }, Compare<Comparison::kLessEqual>},
    {">", [](Int a, Int b) -> SymValue { return SymBool(a > b); }, Compare<Comparison::kLess, true>},
    {">=", [](Int a, Int b) -> SymValue { return SymBool(a >= b); }, Compare<Comparison::kLessEqual, true>},
    {"==", [](Int a, Int b) -> SymValue { return SymBool(Equal(a, b)); }, Compare<Comparison::kEqual>},
    {"!=", [](Int a, Int b) -> SymValue { return SymBool(!Equal(a, b)); },
     [](Float a, Float b) -> SymValue { return !SymBool::Compare(Comparison::kEqual, a, b); }},
    {"identical", [](Int a, Int b) -> SymValue { return SymBool(Equal(a, b)); }, Compare<Comparison::kIdentical>},
};

SymFloat ToFloat(const SymValue& number) {
  const auto* integer = std::get_if<SymInt>(&number);
  return integer != nullptr ? SymFloat(*integer) : std::get<SymFloat>(number);
}

std::optional<SymValue> ApplyUnary(std::string_view name, const SymValue& a) {
  if (const auto* truth = std::get_if<SymBool>(&a))
    return name == "not" ? std::optional<SymValue>(!*truth) : std::nullopt;
  if (name == "float") return ToFloat(a);
  if (name == "-") return Apply("*", {a, SymInt(-1)});
  if (name != "abs") return std::nullopt;
  return Apply("+", {Apply("max", {a, Apply("-", {a})}), SymInt(0)});  // Adding 0 clears the sign of -0.0.
}

std::optional<SymValue> ApplyLogical(std::string_view name, const SymBool& a, const SymBool& b) {
  if (name == "and") return a & b;
  if (name == "or") return a | b;
  if (name == "==" || name == "identical") return (a & b) | ((!a) & (!b));
  if (name == "!=") return (a & (!b)) | ((!a) & b);
  return std::nullopt;
}

std::optional<SymValue> ApplyBinary(std::string_view name, const SymValue& a, const SymValue& b) {
  const auto* p = std::get_if<SymBool>(&a);
  const auto* q = std::get_if<SymBool>(&b);
  if (p != nullptr && q != nullptr) return ApplyLogical(name, *p, *q);
  const auto* row = std::ranges::find(kOperators, name, &NumericOperator::name);
  if (p != nullptr || q != nullptr || row == std::end(kOperators)) return std::nullopt;
  const auto* x = std::get_if<SymInt>(&a);
  const auto* y = std::get_if<SymInt>(&b);
  if (x != nullptr && y != nullptr && row->on_ints != nullptr) return row->on_ints(*x, *y);
  return row->on_floats(ToFloat(a), ToFloat(b));
}

}  // namespace

SymValue Apply(std::string_view name, absl::Span<const SymValue> operands) {
  std::optional<SymValue> result;
  if (operands.size() == 1) result = ApplyUnary(name, operands[0]);
  if (operands.size() == 2) result = ApplyBinary(name, operands[0], operands[1]);
  if (!result) {
    constexpr const char* kTypes[] = {"int", "float", "bool"};
    std::string types;
    for (const SymValue& operand : operands)
      absl::StrAppend(&types, types.empty() ? "" : ", ", kTypes[operand.index()]);
    throw OperandError(absl::StrCat("`", std::string(name), "` is not defined for (", types, ")"));
  }
  if (ToString(*result).size() > kLongestText) throw std::overflow_error("an expression is too long");
  return *std::move(result);
}

std::optional<SymValue> TryEvaluate(const SymValue& value, SymbolValues symbols) {
  return std::visit(
      [&](const auto& expression) -> std::optional<SymValue> {
        const auto result = expression.TryEvaluate(symbols);
        if (!result) return std::nullopt;
        return std::decay_t<decltype(expression)>(*result);
      },
      value);
}

void ForEachSymbol(const SymValue& value, absl::FunctionRef<void(int)> visit) {
  std::visit([&](const auto& expression) { expression.ForEachSymbol(visit); }, value);
}

std::string ToString(const SymValue& value, SymbolNames names) {
  return std::visit([&](const auto& expression) { return expression.ToString(names); }, value);
}

}  // namespace suture
