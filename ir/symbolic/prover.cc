#include "ir/symbolic/prover.h"

#include <cstdint>
#include <stdexcept>
#include <utility>

#include "absl/functional/function_ref.h"
#include "ir/symbolic/interval.h"

namespace suture {
namespace {

using Kind = SymInt::Atom::Kind;
using Relation = Condition::Relation;

constexpr int kSteps = 96;
constexpr int kMaxProofDepth = 16;
constexpr size_t kMaxTerms = 32;
constexpr int kMostFactsSubtracted = 4;

class Prover {
 public:
  // With `hints`, a goal without unbacked symbols may be met by a guard.
  Prover(const Facts& facts, std::optional<SymbolValues> hints) : facts_(facts), hints_(hints) {}

  bool Show(const Condition& condition) {
    return Attempt([&] {
      const Condition goal = Condition{facts_.Replace(condition.difference), condition.relation}.Canonical();
      const SymInt& value = goal.difference;
      if (goal.relation == Relation::kNonNegative) return NonNegative(value);
      if (facts_.Contains(goal)) return true;
      if (hints_ && facts_.IsBacked(value)) return Guard(goal);
      if (goal.relation == Relation::kZero) return NonNegative(value) && NonNegative(-value);
      return Attempt([&] { return NonNegative(value - 1); }) || NonNegative(-value - 1);
    });
  }

  std::vector<Condition> TakeGuards() { return std::move(guards_); }

 private:
  // A goal is the claim `coefficient * atom + rest >= 0`.
  struct Goal {
    const SymInt::Atom& atom;
    SymInt coefficient;
    SymInt rest;
  };

  // Tries one line of proof. If it fails, the guards that it added are removed.
  bool Attempt(absl::FunctionRef<bool()> way) {
    const size_t guard_count = guards_.size();
    const int depth = depth_++;
    bool succeeded = false;
    try {
      succeeded = steps_left_ > 0 && depth < kMaxProofDepth && way();
    } catch (const std::overflow_error&) {
      // Another line of proof may stay within 64 bits.
    }
    depth_ = depth;
    if (!succeeded) guards_.erase(guards_.begin() + guard_count, guards_.end());
    return succeeded;
  }

  bool Guard(const Condition& goal) {
    if (!goal.Holds(*hints_)) return Follows(facts_, goal);
    if (!Follows(facts_, goal)) guards_.push_back(goal);
    return true;
  }

  bool NonNegative(const SymInt& given) {
    if (given.is_constant()) return given.constant() >= 0;
    if (--steps_left_ < 0 || given.terms().size() > kMaxTerms) return false;
    const Range range = IntervalOf(given, facts_.ranges());
    if (range.low >= 0 || range.high < 0) return range.low >= 0;
    const Condition goal = Condition{given, Relation::kNonNegative}.Canonical();
    if (facts_.Contains(goal)) return true;
    if (hints_ && facts_.IsBacked(given)) return Guard(goal);

    const Facts::AtomPtr pivot = facts_.PivotOf(goal.difference);
    auto [coefficient, rest] = goal.difference.DivideTerms(SymInt::Of(pivot));
    return Eliminate({*pivot, std::move(coefficient), std::move(rest)}) || SubtractAFact(goal.difference, *pivot);
  }

  // Returns 1 if `value >= 0`, -1 if `value <= 0`, or 0 if it can prove neither. It prefers a proof without guards.
  int SignOf(const SymInt& value) {
    if (value.is_constant()) return value.constant() >= 0 ? 1 : -1;
    for (const int sign : {1, -1}) {
      if (hints_ && Follows(facts_, value * sign >= 0)) return sign;
    }
    for (const int sign : {1, -1}) {
      if (Attempt([&] { return NonNegative(value * sign); })) return sign;
    }
    return 0;
  }

  bool HoldsAt(const Goal& goal, const SymInt& value) {
    return Attempt([&] { return NonNegative(goal.coefficient * value + goal.rest); });
  }

  bool Eliminate(const Goal& goal) {
    if (goal.atom.kind == Kind::kFloorDiv && Attempt([&] { return AsRemainder(goal); })) return true;
    return Attempt([&] {
      const int sign = SignOf(goal.coefficient);
      // With no known sign, the worst case is at one end or the other.
      return sign != 0 ? HoldsAtABound(goal, sign) : HoldsAtABound(goal, 1) && HoldsAtABound(goal, -1);
    });
  }

  // Proves the goal with the atom replaced by a lower bound if `side` is 1, or by an upper bound if it is -1.
  bool HoldsAtABound(const Goal& goal, int side) {
    const SymInt::Atom& atom = goal.atom;
    const std::vector<Facts::Inequality>& known = facts_.inequalities();
    for (auto fact = known.rbegin(); fact != known.rend() && steps_left_ > 0; ++fact) {
      if (fact->pivot->key != atom.key) continue;
      const bool holds = Attempt([&] {
        const SymInt scale = fact->coefficient * side;
        return NonNegative(scale - 1) &&
               NonNegative(goal.coefficient * FloorDiv(fact->rest, scale) * -side + goal.rest);
      });
      if (holds) return true;
    }
    if (atom.kind == Kind::kFloorDiv && Attempt([&] { return HoldsAtExactQuotient(goal, side); })) return true;
    if (atom.kind == Kind::kMin || atom.kind == Kind::kMax) {
      const bool either_bounds_it = (atom.kind == Kind::kMax) == (side == 1);
      const auto either = [&] { return HoldsAt(goal, atom.left) || HoldsAt(goal, atom.right); };
      const auto both = [&] { return HoldsAt(goal, atom.left) && HoldsAt(goal, atom.right); };
      if (either_bounds_it ? either() : Attempt(both)) return true;
    }
    const Range range = IntervalOf(atom, facts_.ranges());
    const int64_t bound = side == 1 ? range.low : range.high;
    // A bound near kLargestSymbol only prevents overflow, and would lead to absurd guards.
    return bound > -kLargestSymbol / 2 && bound < kLargestSymbol / 2 && HoldsAt(goal, bound);
  }

  // Returns the dividend and the divisor, both negated if that makes the divisor positive.
  std::optional<std::pair<SymInt, SymInt>> PositiveDivision(const SymInt::Atom& atom) {
    const int sign = SignOf(atom.right);
    return sign != 0 ? std::optional(std::pair(atom.left * sign, atom.right * sign)) : std::nullopt;
  }

  // Uses the fact that `b * (a // b)` lies between `a - b + 1` and `a`.
  bool AsRemainder(const Goal& goal) {
    if (!ExactQuotient(goal.coefficient, goal.atom.right)) return false;
    const auto division = PositiveDivision(goal.atom);
    if (!division) return false;
    const auto& [a, b] = *division;
    const std::optional<SymInt> times = ExactQuotient(goal.coefficient, b);
    const int sign = times ? SignOf(*times) : 0;
    return sign != 0 && NonNegative(*times * (sign == 1 ? a - b + 1 : a) + goal.rest);
  }

  // Uses the same bounds as AsRemainder, after multiplying the goal by `b`. The goal is an integer, so it is enough to
  // show that it exceeds -1.
  bool HoldsAtExactQuotient(const Goal& goal, int side) {
    const auto division = PositiveDivision(goal.atom);
    if (!division) return false;
    const auto& [a, b] = *division;
    const SymInt worst = side == 1 ? a - b + 1 : a;
    if (Attempt([&] { return NonNegative(goal.coefficient * worst + b * goal.rest + b - 1); })) return true;
    return side == -1 && !b.is_constant() && NonNegative(a) && HoldsAt(goal, a);
  }

  // Subtracts a fact whose pivot is another atom: `i <= j` and `j < n` give `i < n`.
  bool SubtractAFact(const SymInt& value, const SymInt::Atom& pivot) {
    if (is_subtracting_) return false;
    const auto coefficient_of = [&](const SymInt& sum) -> int64_t {
      for (const SymInt::Term& term : sum.terms()) {
        if (term.factors.size() == 1 && term.factors[0]->key == pivot.key) return term.coefficient;
      }
      return 0;
    };
    const int64_t wanted = coefficient_of(value);
    const std::vector<Facts::Inequality>& known = facts_.inequalities();
    int tried = 0;
    for (auto fact = known.rbegin(); wanted != 0 && fact != known.rend() && tried < kMostFactsSubtracted; ++fact) {
      if (fact->pivot->key == pivot.key || coefficient_of(fact->whole) != wanted) continue;
      ++tried;
      is_subtracting_ = true;
      const bool holds = Attempt([&] { return NonNegative(value - fact->whole); });
      is_subtracting_ = false;
      if (holds) return true;
    }
    return false;
  }

  const Facts& facts_;
  std::optional<SymbolValues> hints_;
  std::vector<Condition> guards_;
  int steps_left_ = kSteps;
  int depth_ = 0;
  bool is_subtracting_ = false;
};

}  // namespace

bool Follows(const Facts& facts, const Condition& condition) { return Prover(facts, std::nullopt).Show(condition); }

std::optional<std::vector<Condition>> SufficientGuards(const Facts& facts, SymbolValues hints,
                                                       const Condition& condition) {
  Prover prover(facts, hints);
  return prover.Show(condition) ? std::optional(prover.TakeGuards()) : std::nullopt;
}

SymInt Simplified(const Facts& facts, const SymInt& value) try {
  return facts.Replace(value).Rewrite([&](const SymInt::Atom& atom) -> std::optional<SymInt> {
    if (atom.kind == Kind::kSymbol) return std::nullopt;
    if (const Range range = IntervalOf(atom, facts.ranges()); range.low == range.high) return range.low;
    if (atom.kind == Kind::kFloorDiv) {
      const bool is_zero = Follows(facts, atom.left >= 0) && Follows(facts, atom.left < atom.right);
      return is_zero ? std::optional<SymInt>(0) : std::nullopt;
    }
    if (Follows(facts, atom.left <= atom.right)) return atom.kind == Kind::kMin ? atom.left : atom.right;
    if (Follows(facts, atom.left >= atom.right)) return atom.kind == Kind::kMin ? atom.right : atom.left;
    return std::nullopt;
  });
} catch (const std::overflow_error&) {
  return value;
}

}  // namespace suture
