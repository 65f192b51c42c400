#include "ir/shape_env.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"

namespace suture {
namespace {

using Relation = Condition::Relation;

bool IsUnbounded(int64_t bound) { return bound == INT64_MIN || bound == INT64_MAX; }

int64_t MultiplyBounds(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product = 0;
  if (!IsUnbounded(a) && !IsUnbounded(b) && !__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
}

int64_t AddBounds(int64_t a, int64_t b, int64_t unbounded) {
  int64_t sum = 0;
  return IsUnbounded(a) || IsUnbounded(b) || __builtin_add_overflow(a, b, &sum) ? unbounded : sum;
}

Range operator+(Range a, Range b) { return {AddBounds(a.low, b.low, INT64_MIN), AddBounds(a.high, b.high, INT64_MAX)}; }

Range operator*(Range a, Range b) {
  const auto [low, high] = std::minmax({MultiplyBounds(a.low, b.low), MultiplyBounds(a.low, b.high),
                                        MultiplyBounds(a.high, b.low), MultiplyBounds(a.high, b.high)});
  return {low, high};
}

}  // namespace

bool Condition::Holds(SymbolValues symbols) const {
  const std::optional<int64_t> value = difference.TryEvaluate(symbols);
  if (!value) return false;
  if (relation == Relation::kNonNegative) return *value >= 0;
  return (*value == 0) == (relation == Relation::kZero);
}

Condition Condition::operator!() const {
  if (relation == Relation::kNonNegative) return {-difference - 1, relation};
  return {difference, relation == Relation::kZero ? Relation::kNonZero : Relation::kZero};
}

std::string Condition::ToString(SymbolNames names) const {
  const bool flip = !difference.is_constant() && difference.terms()[0].coefficient < 0;
  const SymInt left = flip ? -difference : difference;
  const char* sign = flip ? " <= " : " >= ";
  if (relation != Relation::kNonNegative) sign = relation == Relation::kZero ? " == " : " != ";
  return absl::StrCat((left - left.constant()).ToString(names), sign, -left.constant());
}

SymInt ShapeEnv::CreateSymbol(int64_t hint, std::string source, Range range) {
  hints_.push_back(hint);
  sources_.push_back(std::move(source));
  ranges_.push_back(range);
  return SymInt::Symbol(static_cast<int>(hints_.size()) - 1);
}

SymInt ShapeEnv::CreateSize(int64_t hint, std::string source) {
  if (hint < 2) return hint;
  const auto [entry, added] = sizes_by_hint_.try_emplace(hint);
  if (added) entry->second = CreateSymbol(hint, std::move(source), {.low = 2});
  return entry->second;
}

SymInt ShapeEnv::CreateInteger(int64_t hint, std::string source) { return CreateSymbol(hint, std::move(source), {}); }

int64_t ShapeEnv::Hint(const SymInt& value) const {
  const std::optional<int64_t> hint = value.TryEvaluate(hints_);
  if (!hint) throw std::overflow_error("a size does not fit in 64 bits");
  return *hint;
}

Range ShapeEnv::Bounds(const SymInt::Atom& atom) const {
  if (atom.symbol >= 0) return ranges_[atom.symbol];
  const Range dividend = Bounds(atom.dividend);
  const Range divisor = Bounds(atom.divisor);
  if (dividend.low < 0 || divisor.low <= 0) return {};
  return {IsUnbounded(divisor.high) ? 0 : dividend.low / divisor.high,
          IsUnbounded(dividend.high) ? INT64_MAX : dividend.high / divisor.low};
}

Range ShapeEnv::Bounds(const SymInt& value) const {
  Range sum{value.constant(), value.constant()};
  for (const SymInt::Term& term : value.terms()) {
    Range product{term.coefficient, term.coefficient};
    for (const auto& atom : term.factors) product = product * Bounds(*atom);
    sum = sum + product;
  }
  return sum;
}

std::optional<bool> ShapeEnv::DecideStatically(const Condition& condition) const {
  if (condition.difference.is_constant()) return condition.Holds({});
  const Range range = Bounds(condition.difference);
  if (condition.relation == Relation::kNonNegative) {
    if (range.low >= 0 || range.high < 0) return range.low >= 0;
  } else if (range.low > 0 || range.high < 0) {
    return condition.relation == Relation::kNonZero;
  }
  if (known_.contains(condition)) return true;
  if (known_.contains(!condition)) return false;
  return std::nullopt;
}

bool ShapeEnv::Decide(const Condition& condition) {
  if (const std::optional<bool> answer = DecideStatically(condition)) return *answer;
  const bool holds = Condition{Hint(condition.difference), condition.relation}.Holds({});
  guards_.push_back(holds ? condition : !condition);
  known_.insert(guards_.back());
  return holds;
}

int64_t ShapeEnv::Specialize(const SymInt& value) {
  const int64_t hint = Hint(value);
  Decide(Equal(value, hint));
  return hint;
}

SymInt ShapeEnv::SpecializeZeroOrOne(const SymInt& size) { return Decide(size >= 2) ? size : Specialize(size); }

}  // namespace suture
