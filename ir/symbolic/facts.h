// Holds what is known about symbols: a range for each, replacements from equalities, and the remaining conditions.
//
// The set is sound but not complete: everything in it follows from what was learnt, and the prover derives more.
#pragma once

#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/symbolic/condition.h"

namespace suture {

class Facts {
 public:
  using AtomPtr = std::shared_ptr<const SymInt::Atom>;

  // The fact `whole >= 0` is stored with its pivot factored out: `whole == coefficient * pivot + rest`.
  struct Inequality {
    AtomPtr pivot;
    SymInt coefficient;
    SymInt rest;
    SymInt whole;
  };

  void AddSymbol(Range range, bool is_backed);
  void Learn(const Condition& condition);

  bool IsBacked(const SymInt& value) const;
  // Returns the atom of `value` to eliminate first: unbacked before backed, late before early, and outer before inner.
  AtomPtr PivotOf(const SymInt& value) const;
  // Applies the replacements to `value`. Throws std::overflow_error.
  SymInt Replace(const SymInt& value) const;
  // Returns whether exactly this condition was learnt. It attempts no proof.
  bool Contains(const Condition& canonical) const { return learnt_.contains(canonical); }

  const std::vector<Range>& ranges() const { return ranges_; }
  const absl::flat_hash_map<int, SymInt>& replacements() const { return replacements_; }
  const absl::flat_hash_set<Condition>& learnt() const { return learnt_; }
  const std::vector<Inequality>& inequalities() const { return inequalities_; }

 private:
  int RankOf(int symbol) const;
  void LearnZero(const SymInt& value);
  void LearnNonNegative(const SymInt& value);
  void AddReplacement(int symbol, const SymInt& value);
  void StepPastExcludedValues(const SymInt& changed);

  std::vector<Range> ranges_;
  std::vector<bool> is_backed_;
  absl::flat_hash_map<int, SymInt> replacements_;  // No replacement mentions a symbol that is itself replaced.
  std::vector<Inequality> inequalities_;
  std::vector<SymInt> non_zero_;  // These are known not to be zero, but their signs are unknown.
  absl::flat_hash_set<Condition> learnt_;
  int depth_ = 0;  // This bounds the recursion, since learning one fact can derive others.
};

}  // namespace suture
