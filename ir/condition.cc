#include "ir/condition.h"

#include <numeric>
#include <optional>

#include "absl/strings/str_cat.h"

namespace suture {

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
  bool can_negate = difference.constant() != INT64_MIN;
  for (const SymInt::Term& term : difference.terms()) can_negate &= term.coefficient != INT64_MIN;
  if (!can_negate) return absl::StrCat(difference.ToString(names), sign, 0);
  const bool flip = !difference.is_constant() && difference.terms()[0].coefficient < 0;
  const SymInt left = flip ? -difference : difference;
  if (flip && relation == Relation::kNonNegative) sign = " <= ";
  return absl::StrCat((left - left.constant()).ToString(names), sign, -left.constant());
}

}  // namespace suture
