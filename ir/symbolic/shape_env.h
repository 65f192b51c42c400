// Knows the symbols of one compilation, and answers questions about them.
//
// A backed symbol has a hint, its value in the call being traced. A question that known facts cannot settle is answered
// from the hints and becomes a guard: compiled code is valid for exactly the values that pass every guard. An unbacked
// symbol gets its value only while the region runs, so no guard can mention it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/symbolic/condition.h"
#include "ir/symbolic/sym_int.h"

namespace suture {

class Facts;
class GuardLog;

// Thrown when the answer to `condition` depends on the value of an unbacked symbol.
struct DataDependent {
  Condition condition;
};

class ShapeEnv {
  struct Assumption;
  struct State;

 public:
  using Assumptions = std::shared_ptr<const Assumption>;

  ShapeEnv();
  ShapeEnv(const ShapeEnv& other);
  ShapeEnv& operator=(const ShapeEnv& other);
  ~ShapeEnv();

  // Whoever binds a symbol must check its range.
  SymInt CreateBacked(Range range, int64_t hint, std::string source);
  // `typical` stands in for the hint, for tuning only.
  SymInt CreateUnbacked(Range range, int64_t typical, std::string source);
  // In kAnySize. 0 and 1 stay constants, since they broadcast and squeeze; sizes with equal hints share a symbol.
  SymInt CreateSize(int64_t hint, std::string source);
  // In kAnyInteger.
  SymInt CreateInteger(int64_t hint, std::string source);
  bool IsBacked(const SymInt& value) const;

  // From ranges, guards and assumptions alone.
  std::optional<bool> DecideStatically(const Condition& condition) const;
  // Whether `condition` holds for every value that the unbacked symbols can have. On success, and only then, it may
  // have added guards to make it so. The search is short, so false means only that it found no proof.
  bool Prove(const Condition& condition);
  // For a backed condition this is its truth for the hints, guarded if need be. Another must be proved or refuted.
  std::optional<bool> TryDecide(const Condition& condition);
  bool Decide(const Condition& condition);  // Throws DataDependent.
  bool DecideOr(const Condition& condition, bool fallback) { return TryDecide(condition).value_or(fallback); }
  // As if unbacked symbols that are not negative were at least 2. Throws DataDependent.
  bool DecideSizeObliviously(const Condition& condition);
  // Guard or defer: what cannot be decided becomes a run-time assertion, and is assumed from here on.
  bool Expect(const Condition& condition);
  // `callback` sees each such assertion before it is assumed, and may throw to refuse it.
  void OnDeferred(std::function<void(const Condition&)> callback);

  // The one value that `value` has, guarded if need be. Throws DataDependent.
  int64_t Specialize(const SymInt& value);
  // `size`, or if it is backed the constant 0 or 1 if that is its value. Every extent in a graph has been through this.
  SymInt SpecializeZeroOrOne(const SymInt& size);

  // Axioms of the path being traced. Nothing that follows from one outlives it.
  void Assume(const Condition& condition);
  Assumptions assumptions() const;
  void set_assumptions(Assumptions assumptions);
  // What holds where two paths join.
  static Assumptions Common(const Assumptions& a, const Assumptions& b);

  // Each guard belongs to the step of a trace at which it was added. Those of later steps are put out of mind until
  // then, so that a replay knows no more than the trace did, and takes the same decisions.
  void MoveToStep(int64_t step);

  // Adds no guard, so it may steer tuning but never meaning.
  int64_t Hint(const SymInt& value) const;
  Range Bounds(const SymInt& value) const;
  // On every path. An unbacked symbol may be anything before it is bound.
  Range GuardedRange(int symbol) const;
  // An expression that is equal under the guards and the current assumptions.
  SymInt Simplify(const SymInt& value) const;

  const std::vector<int64_t>& hints() const;
  const std::vector<std::string>& sources() const;
  const std::vector<Range>& declared_ranges() const;
  const std::vector<Condition>& guards() const;
  // All that is known on the current path.
  const Facts& facts() const;
  // Where guards and assertions came from, and whether more may be added.
  GuardLog& log();
  const GuardLog& log() const;

 private:
  std::unique_ptr<State> state_;
};

using Assumptions = ShapeEnv::Assumptions;

}  // namespace suture
