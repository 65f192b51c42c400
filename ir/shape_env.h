// Knows the symbols of one compilation, and answers questions about them.
//
// Each symbol has a hint, its value in the call being traced. A question that ranges cannot settle is answered from
// the hints and becomes a guard: compiled code is valid for exactly the values that pass every guard.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/sym_int.h"

namespace suture {

// `difference` compared with zero.
struct Condition {
  enum class Relation : uint8_t { kZero, kNonZero, kNonNegative };
  SymInt difference;
  Relation relation;

  bool Holds(SymbolValues symbols) const;  // False on overflow.
  Condition operator!() const;
  std::string ToString(SymbolNames names = {}) const;

  bool operator==(const Condition&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const Condition& condition) {
    return H::combine(std::move(state), condition.difference, condition.relation);
  }
};

inline Condition Equal(const SymInt& a, const SymInt& b) { return {a - b, Condition::Relation::kZero}; }
inline Condition operator>=(const SymInt& a, const SymInt& b) { return {a - b, Condition::Relation::kNonNegative}; }
inline Condition operator<=(const SymInt& a, const SymInt& b) { return b >= a; }
inline Condition operator>(const SymInt& a, const SymInt& b) { return a >= b + 1; }
inline Condition operator<(const SymInt& a, const SymInt& b) { return b > a; }

// Inclusive. The extreme values of int64_t stand for no bound.
struct Range {
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;
};

class ShapeEnv {
 public:
  // A size. 0 and 1 stay constants, since they broadcast and squeeze; sizes with equal hints share a symbol.
  // Whoever binds the symbol must check that it is at least 2.
  SymInt CreateSize(int64_t hint, std::string source);
  // Any integer.
  SymInt CreateInteger(int64_t hint, std::string source);

  // The truth of `condition` for the hints, guarded unless it holds for all values.
  bool Decide(const Condition& condition);
  std::optional<bool> DecideStatically(const Condition& condition) const;
  // The value of `value` for the hints, guarded.
  int64_t Specialize(const SymInt& value);
  // `size`, or the constant 0 or 1 if that is its value. Every extent in a graph has been through this.
  SymInt SpecializeZeroOrOne(const SymInt& size);

  // Adds no guard, so it may steer tuning but never meaning.
  int64_t Hint(const SymInt& value) const;
  Range Bounds(const SymInt& value) const;

  const std::vector<int64_t>& hints() const { return hints_; }
  const std::vector<std::string>& sources() const { return sources_; }
  const std::vector<Condition>& guards() const { return guards_; }

 private:
  SymInt CreateSymbol(int64_t hint, std::string source, Range range);
  Range Bounds(const SymInt::Atom& atom) const;

  std::vector<int64_t> hints_;
  std::vector<std::string> sources_;
  std::vector<Range> ranges_;
  absl::flat_hash_map<int64_t, SymInt> sizes_by_hint_;
  std::vector<Condition> guards_;
  absl::flat_hash_set<Condition> known_;
};

}  // namespace suture
