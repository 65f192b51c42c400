// Owns the symbols of one compilation, and decides conditions on them.
//
// A *backed* symbol has a *hint*: its value in the call being traced. A condition that the known facts cannot decide is
// evaluated on the hints and becomes a *guard*, and compiled code is valid for exactly the values that pass every
// guard. An *unbacked* symbol gets its value only while the region runs, so no guard can mention it.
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

// This is thrown when the truth of `condition` depends on the value of an unbacked symbol.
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

  // The range is assumed and adds no guard, so whoever gives the symbol its value must check it.
  SymInt CreateBacked(Range range, int64_t hint, std::string source);
  // `typical` stands in for the hint, for tuning only.
  SymInt CreateUnbacked(Range range, int64_t typical, std::string source);
  // The range is kAnySize, and equal hints share a symbol. 0 and 1 stay constants, since they broadcast and squeeze.
  SymInt CreateSize(int64_t hint, std::string source);
  // The range is kAnyInteger.
  SymInt CreateInteger(int64_t hint, std::string source);
  bool IsBacked(const SymInt& value) const;

  // Decides from the ranges, guards and assumptions alone, and adds no guard.
  std::optional<bool> DecideStatically(const Condition& condition) const;
  // Returns whether `condition` holds for every value of the unbacked symbols. It may add guards to make that so, but
  // only if it succeeds. The search is bounded, so false means only that it found no proof.
  bool Prove(const Condition& condition);
  // Evaluates a backed condition on the hints, and guards the answer if necessary. An unbacked condition must be proved
  // or refuted, or the result is nullopt.
  std::optional<bool> TryDecide(const Condition& condition);
  bool Decide(const Condition& condition);  // Throws DataDependent.
  bool DecideOr(const Condition& condition, bool fallback) { return TryDecide(condition).value_or(fallback); }
  // Decides as if the unbacked symbols that are not negative were at least 2. Throws DataDependent.
  bool DecideSizeObliviously(const Condition& condition);
  // Returns the answer if TryDecide has one. Otherwise it defers the condition to a run-time assertion, assumes it from
  // here on, and returns true.
  bool Expect(const Condition& condition);
  // `callback` sees each deferred assertion before it is assumed, and may throw to refuse it.
  void OnDeferred(std::function<void(const Condition&)> callback);

  // Returns `value` as a constant, guarded if necessary. Throws DataDependent.
  int64_t Specialize(const SymInt& value);
  // Returns a constant if `size` is backed and its hint is 0 or 1, and `size` itself otherwise. Every extent in a graph
  // must have passed through this.
  SymInt SpecializeZeroOrOne(const SymInt& size);

  // Adds an axiom of the path being traced. What follows from it is forgotten when the path ends.
  void Assume(const Condition& condition);
  Assumptions assumptions() const;
  void set_assumptions(Assumptions assumptions);
  // Returns the assumptions that still hold where two paths join, which are their common prefix.
  static Assumptions Common(const Assumptions& a, const Assumptions& b);

  // Each guard belongs to the step of the trace that added it. This hides the guards of steps after `step`, so that a
  // replay knows no more than the original trace did, and so takes the same decisions.
  void MoveToStep(int64_t step);

  // Adds no guard, so the result may affect tuning but never what the program computes.
  int64_t Hint(const SymInt& value) const;
  Range RangeOf(const SymInt& value) const;
  // Returns the range that holds on every path. It is unbounded for an unbacked symbol, which may hold anything before
  // it is bound.
  Range GuardedRange(int symbol) const;
  // Returns a simpler expression that equals `value` under the guards and the current assumptions.
  SymInt Simplify(const SymInt& value) const;

  const std::vector<int64_t>& hints() const;
  const std::vector<std::string>& sources() const;
  const std::vector<Range>& declared_ranges() const;
  const std::vector<Condition>& guards() const;
  // Returns everything that is known on the current path.
  const Facts& facts() const;
  GuardLog& log();
  const GuardLog& log() const;

 private:
  std::unique_ptr<State> state_;
};

using Assumptions = ShapeEnv::Assumptions;

}  // namespace suture
