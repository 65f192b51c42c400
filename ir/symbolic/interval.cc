#include "ir/symbolic/interval.h"

#include <algorithm>
#include <cstdint>
#include <stdexcept>

namespace suture {
namespace {

using Kind = SymInt::Atom::Kind;

bool IsUnbounded(int64_t bound) { return bound == INT64_MIN || bound == INT64_MAX; }

// Keeps the invariant that only `low` is ever INT64_MIN, and only `high` is ever INT64_MAX.
Range Between(int64_t low, int64_t high) { return {std::min(low, INT64_MAX - 1), std::max(high, INT64_MIN + 1)}; }

int64_t AddBounds(int64_t a, int64_t b) {
  if (IsUnbounded(a) || IsUnbounded(b)) return IsUnbounded(a) ? a : b;
  int64_t sum = 0;
  return !__builtin_add_overflow(a, b, &sum) ? sum : a < 0 ? INT64_MIN : INT64_MAX;
}

int64_t MultiplyBounds(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product = 0;
  if (!IsUnbounded(a) && !IsUnbounded(b) && !__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
}

int64_t DivideBounds(int64_t a, int64_t positive) {
  if (IsUnbounded(a)) return a;
  return a / positive - (a % positive < 0 ? 1 : 0);
}

Range OverCorners(Range a, Range b, int64_t (*combine)(int64_t, int64_t)) {
  const auto [low, high] =
      std::minmax({combine(a.low, b.low), combine(a.low, b.high), combine(a.high, b.low), combine(a.high, b.high)});
  return Between(low, high);
}

Range operator+(Range a, Range b) { return Between(AddBounds(a.low, b.low), AddBounds(a.high, b.high)); }
Range operator*(Range a, Range b) { return OverCorners(a, b, MultiplyBounds); }
Range operator-(Range a) { return a * Range{-1, -1}; }

// Division by zero has no result, so a zero divisor is left out of the range.
Range Quotient(Range a, Range b) {
  const auto by_positive = [](Range x, Range y) {
    return OverCorners(x, {std::max<int64_t>(y.low, 1), std::max<int64_t>(y.high, 1)}, DivideBounds);
  };
  if (b.low >= 0) return by_positive(a, b);
  const Range by_negative = by_positive(-a, -b);
  if (b.high <= 0) return by_negative;
  return {std::min(by_negative.low, by_positive(a, b).low), std::max(by_negative.high, by_positive(a, b).high)};
}

Range Combine(Kind kind, Range left, Range right) {
  if (kind == Kind::kFloorDiv) return Quotient(left, right);
  if (kind == Kind::kMin) return {std::min(left.low, right.low), std::min(left.high, right.high)};
  return {std::max(left.low, right.low), std::max(left.high, right.high)};
}

// Bounds `value` as a multiple of the remainder of the division `quotient`, plus an expression with fewer terms.
// Returns nullopt if it does not have that form.
std::optional<Range> WithRemainder(const SymInt& value, const std::shared_ptr<const SymInt::Atom>& quotient,
                                   absl::Span<const Range> symbols) try {
  const auto [coefficient, others] = value.DivideTerms(SymInt::Of(quotient));
  const std::optional<SymInt> times = ExactQuotient(coefficient, quotient->right);
  if (!times) return std::nullopt;
  const SymInt rest = others + *times * quotient->left;
  if (rest.terms().size() >= value.terms().size()) return std::nullopt;
  const Range divisor = IntervalOf(quotient->right, symbols);
  const Range remainder{divisor.low < 0 ? AddBounds(divisor.low, 1) : 0,
                        divisor.high > 0 ? AddBounds(divisor.high, -1) : 0};
  return TightIntervalOf(rest, symbols) + -(IntervalOf(*times, symbols) * remainder);
} catch (const std::overflow_error&) {
  return std::nullopt;
}

}  // namespace

Range IntervalOf(const SymInt::Atom& atom, absl::Span<const Range> symbols) {
  if (atom.kind == Kind::kSymbol) return Between(symbols[atom.symbol].low, symbols[atom.symbol].high);
  return Combine(atom.kind, TightIntervalOf(atom.left, symbols), TightIntervalOf(atom.right, symbols));
}

Range IntervalOf(const SymInt& value, absl::Span<const Range> symbols) {
  Range sum = Between(value.constant(), value.constant());
  for (const SymInt::Term& term : value.terms()) {
    Range product = Between(term.coefficient, term.coefficient);
    for (size_t i = 0; i < term.factors.size(); ++i) {
      Range factor = IntervalOf(*term.factors[i], symbols);
      if (i + 1 < term.factors.size() && term.factors[i + 1]->key == term.factors[i]->key) {
        factor = Intersect(factor * factor, {.low = 0});
        ++i;
      }
      product = product * factor;
    }
    sum = sum + product;
  }
  return sum;
}

Range TightIntervalOf(const SymInt& value, absl::Span<const Range> symbols) {
  const Range plain = IntervalOf(value, symbols);
  for (const SymInt::Term& term : value.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind != Kind::kFloorDiv) continue;
      if (const std::optional<Range> range = WithRemainder(value, atom, symbols)) return Intersect(plain, *range);
    }
  }
  return plain;
}

Range Intersect(Range a, Range b) {
  const Range both{std::max(a.low, b.low), std::min(a.high, b.high)};
  return both.low <= both.high ? both : a;
}

std::optional<SymInt> ExactQuotient(const SymInt& a, const SymInt& b) {
  if (b.terms().size() + (b.constant() != 0 ? 1 : 0) <= 1) {
    const auto [quotient, rest] = a.DivideTerms(b);
    return rest == 0 ? std::optional(quotient) : std::nullopt;
  }
  // Divides by the longest term of `b` alone, and checks the result. This works unless the two factors share an atom.
  const absl::Span<const SymInt::Term> terms = b.terms();
  const SymInt::Term& longest =
      *std::ranges::max_element(terms, {}, [](const auto& term) { return term.factors.size(); });
  SymInt leading = longest.coefficient;
  for (const auto& atom : longest.factors) leading = leading * SymInt::Of(atom);
  const SymInt guess = a.DivideTerms(leading).quotient;
  return guess * b == a ? std::optional(guess) : std::nullopt;
}

}  // namespace suture
