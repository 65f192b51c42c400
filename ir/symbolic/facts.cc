#include "ir/symbolic/facts.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "ir/symbolic/interval.h"
#include "ir/symbolic/prover.h"

namespace suture {
namespace {

using Relation = Condition::Relation;

constexpr int kUnbackedRank = 1 << 30;
constexpr int kMaxFactDepth = 64;
constexpr size_t kMostExcludedValuesRetried = 8;

bool IsPlainSymbol(const SymInt::Term& term) { return term.factors.size() == 1 && term.factors[0]->symbol >= 0; }

SymInt Without(const SymInt& value, const SymInt::Term& plain) {
  return value - plain.coefficient * SymInt::Of(plain.factors[0]);
}

// Moves the items that `matches` out of `items`.
template <typename T, typename Predicate>
std::vector<T> Extract(std::vector<T>& items, Predicate matches) {
  std::vector<T> extracted;
  std::erase_if(items, [&](const T& item) {
    const bool is_match = matches(item);
    if (is_match) extracted.push_back(item);
    return is_match;
  });
  return extracted;
}

}  // namespace

void Facts::AddSymbol(Range range, bool is_backed) {
  if (range.low == range.high) replacements_.emplace(static_cast<int>(ranges_.size()), range.low);
  ranges_.push_back(range);
  is_backed_.push_back(is_backed);
}

bool Facts::IsBacked(const SymInt& value) const {
  bool is_backed = true;
  value.ForEachSymbol([&](int symbol) { is_backed = is_backed && is_backed_[symbol]; });
  return is_backed;
}

int Facts::RankOf(int symbol) const { return is_backed_[symbol] ? symbol : kUnbackedRank + symbol; }

Facts::AtomPtr Facts::PivotOf(const SymInt& value) const {
  AtomPtr pivot;
  std::pair<int, size_t> highest{-1, 0};
  for (const SymInt::Term& term : value.terms()) {
    for (const AtomPtr& atom : term.factors) {
      std::pair<int, size_t> rank{atom->symbol >= 0 ? RankOf(atom->symbol) : 0, atom->key.size()};
      const auto raise = [&](int symbol) { rank.first = std::max(rank.first, RankOf(symbol)); };
      atom->left.ForEachSymbol(raise);
      atom->right.ForEachSymbol(raise);
      if (rank > highest) {
        highest = rank;
        pivot = atom;
      }
    }
  }
  return pivot;
}

SymInt Facts::Replace(const SymInt& value) const {
  if (replacements_.empty()) return value;
  return value.Rewrite([&](const SymInt::Atom& atom) -> std::optional<SymInt> {
    const auto found = replacements_.find(atom.symbol);
    return found == replacements_.end() ? std::nullopt : std::optional(found->second);
  });
}

void Facts::Learn(const Condition& condition) try {
  const absl::Cleanup leave = [this] { --depth_; };
  if (++depth_ > kMaxFactDepth) return;
  const Condition fact = Condition{Replace(condition.difference), condition.relation}.Canonical();
  if (fact.difference.is_constant() || !learnt_.insert(fact).second) return;
  switch (fact.relation) {
    case Relation::kZero: LearnZero(fact.difference); break;
    case Relation::kNonNegative: LearnNonNegative(fact.difference); break;
    case Relation::kNonZero: non_zero_.push_back(fact.difference); break;
  }
  StepPastExcludedValues(fact.difference);
} catch (const std::overflow_error&) {
  // Knowing less is safe.
}

void Facts::LearnZero(const SymInt& value) {
  const SymInt::Term* solved = nullptr;
  for (const SymInt::Term& term : value.terms()) {
    if (!IsPlainSymbol(term) || (term.coefficient != 1 && term.coefficient != -1)) continue;
    const int symbol = term.factors[0]->symbol;
    // A backed symbol must not be replaced by an unbacked expression, or it could no longer be guarded.
    if ((is_backed_[symbol] && !IsBacked(value)) || Without(value, term).Mentions(symbol)) continue;
    if (solved == nullptr || RankOf(symbol) > RankOf(solved->factors[0]->symbol)) solved = &term;
  }
  if (solved != nullptr) {
    AddReplacement(solved->factors[0]->symbol, Without(value, *solved) * -solved->coefficient);
  } else {
    Learn(value >= 0);
    Learn(value <= 0);
  }
}

void Facts::LearnNonNegative(const SymInt& value) {
  if (value.terms().size() > 1 || !IsPlainSymbol(value.terms()[0])) {
    const AtomPtr pivot = PivotOf(value);
    const auto [coefficient, rest] = value.DivideTerms(SymInt::Of(pivot));
    inequalities_.push_back({pivot, coefficient, rest, value});
  }
  for (const SymInt::Term& term : value.terms()) {
    if (!IsPlainSymbol(term)) continue;
    const int64_t most = IntervalOf(Without(value, term), ranges_).high;
    if (most == INT64_MAX) continue;
    const int symbol = term.factors[0]->symbol;
    const Range implied = term.coefficient > 0 ? Range{.low = (-FloorDiv(most, term.coefficient)).constant()}
                                               : Range{.high = FloorDiv(most, -SymInt(term.coefficient)).constant()};
    const Range range = ranges_[symbol] = Intersect(ranges_[symbol], implied);
    if (range.low == range.high && !replacements_.contains(symbol)) AddReplacement(symbol, range.low);
  }
}

// The facts that mention `symbol` are learnt again, with `value` in its place.
void Facts::AddReplacement(int symbol, const SymInt& value) {
  absl::flat_hash_map<int, SymInt> updated = replacements_;
  for (auto& [other, known] : updated) known = known.Substitute(symbol, value);
  updated.emplace(symbol, value);
  replacements_ = std::move(updated);

  const Range range = ranges_[symbol];
  const Range evident = IntervalOf(value, ranges_);
  const auto inequalities =
      Extract(inequalities_, [&](const Inequality& known) { return known.whole.Mentions(symbol); });
  const auto non_zero = Extract(non_zero_, [&](const SymInt& known) { return known.Mentions(symbol); });
  if (evident.low < range.low) Learn(value >= range.low);
  if (evident.high > range.high) Learn(value <= range.high);
  for (const Inequality& known : inequalities) Learn({known.whole, Relation::kNonNegative});
  for (const SymInt& known : non_zero) Learn({known, Relation::kNonZero});
}

// Tightens a bound that meets an excluded value: `i >= 0` and `i != 0` give `i >= 1`.
void Facts::StepPastExcludedValues(const SymInt& changed) {
  size_t tried = 0;
  for (size_t i = non_zero_.size(); i-- > 0 && tried < kMostExcludedValuesRetried;) {
    const SymInt value = non_zero_[i];
    bool is_related = false;
    changed.ForEachSymbol([&](int symbol) { is_related = is_related || value.Mentions(symbol); });
    if (!is_related) continue;
    ++tried;
    for (const SymInt& oriented : {value, -value}) {
      if (!Follows(*this, oriented >= 0)) continue;
      non_zero_.erase(non_zero_.begin() + i);
      Learn(oriented >= 1);
      return;
    }
  }
}

}  // namespace suture
