// What is known about symbols: a range for each, replacements from equalities, and the conditions that are left.
//
// Everything here follows from what was learnt, but not all that follows is here: the prover looks further.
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

  // `coefficient * pivot + rest >= 0`
  struct Inequality {
    AtomPtr pivot;
    SymInt coefficient;
    SymInt rest;
    SymInt whole;
  };

  void AddSymbol(Range range, bool is_backed);
  void Learn(const Condition& condition);

  bool IsBacked(const SymInt& value) const;
  // The atom of `value` to eliminate first: unbacked before backed, late before early, and outer before inner.
  AtomPtr PivotOf(const SymInt& value) const;
  // `value` with the replacements made. Throws std::overflow_error.
  SymInt Replace(const SymInt& value) const;
  // Whether exactly this was learnt, in its canonical form.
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
  absl::flat_hash_map<int, SymInt> replacements_;  // No value mentions a symbol that is replaced.
  std::vector<Inequality> inequalities_;
  std::vector<SymInt> non_zero_;  // Of unknown sign.
  absl::flat_hash_set<Condition> learnt_;
  int depth_ = 0;  // Of facts that follow from the one being learnt.
};

}  // namespace suture
