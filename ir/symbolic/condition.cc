#include "ir/symbolic/condition.h"

#include <numeric>
#include <optional>
#include <stdexcept>

#include "absl/strings/str_cat.h"

namespace suture {
namespace {

SymInt PositiveTerms(const SymInt& value) {
  SymInt sum;
  for (const SymInt::Term& term : value.terms()) {
    if (term.coefficient < 0) continue;
    SymInt product = term.coefficient;
    for (const auto& atom : term.factors) product = product * SymInt::Of(atom);
    sum = sum + product;
  }
  return sum;
}

struct Remainder {
  std::string text;
  bool is_negated;
};

// Recognises `a % b`, which is stored as `a - b*(a // b)`, so that a guard prints as its reader expects.
std::optional<Remainder> AsRemainder(const SymInt& value, SymbolNames names) {
  const auto operand = [&](const SymInt& x) {
    return x.is_constant() || x.AsSymbol() ? x.ToString(names) : absl::StrCat("(", x.ToString(names), ")");
  };
  for (const SymInt::Term& term : value.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind != SymInt::Atom::Kind::kFloorDiv) continue;
      const SymInt remainder = atom->left - atom->right * SymInt::Of(atom);
      if (value != remainder && value != -remainder) continue;
      return Remainder{absl::StrCat(operand(atom->left), " % ", operand(atom->right)), value != remainder};
    }
  }
  return std::nullopt;
}

}  // namespace

bool Condition::Holds(SymbolValues symbols) const {
  const std::optional<int64_t> value = difference.TryEvaluate(symbols);
  if (!value) return false;
  if (relation == Relation::kNonNegative) return *value >= 0;
  return (*value == 0) == (relation == Relation::kZero);
}

Condition Condition::operator!() const {
  if (relation == Relation::kNonNegative) return {-(difference + 1), relation};
  return {difference, relation == Relation::kZero ? Relation::kNonZero : Relation::kZero};
}

Condition Condition::Canonical() const {
  if (difference.is_constant()) return {Holds({}) ? 0 : -1, Relation::kNonNegative};
  int64_t factor = 0;
  for (const SymInt::Term& term : difference.terms()) {
    if (term.coefficient == INT64_MIN) return *this;
    factor = std::gcd(factor, term.coefficient);
  }
  if (relation != Relation::kNonNegative) {
    if (difference.constant() % factor != 0) return Condition{1, relation}.Canonical();
    if (difference.terms()[0].coefficient < 0) factor = -factor;
  }
  return factor == 1 ? *this : Condition{FloorDiv(difference, factor), relation};
}

std::string Condition::ToString(SymbolNames names) const {
  const char* sign = relation == Relation::kNonNegative ? " >= " : relation == Relation::kZero ? " == " : " != ";
  try {
    const SymInt variable = difference - difference.constant();
    const std::optional<Remainder> remainder = AsRemainder(variable, names);
    const bool flip =
        remainder ? remainder->is_negated : !variable.is_constant() && variable.terms()[0].coefficient < 0;
    const SymInt oriented = flip ? -difference : difference;
    if (flip && relation == Relation::kNonNegative) sign = " <= ";
    if (remainder) return absl::StrCat(remainder->text, sign, (-SymInt(oriented.constant())).constant());
    const SymInt left = PositiveTerms(oriented);
    const SymInt right = left - oriented;
    if (relation == Relation::kNonNegative && !right.is_constant() && right.constant() == (flip ? -1 : 1)) {
      return absl::StrCat(left.ToString(names), flip ? " < " : " > ", (right - right.constant()).ToString(names));
    }
    return absl::StrCat(left.ToString(names), sign, right.ToString(names));
  } catch (const std::overflow_error&) {  // The most negative int cannot change sides.
    return absl::StrCat(difference.ToString(names), relation == Relation::kNonNegative ? " >= " : sign, 0);
  }
}

}  // namespace suture
