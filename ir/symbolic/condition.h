// Defines comparisons and ranges of symbolic integers.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "ir/symbolic/sym_int.h"

namespace suture {

// A condition compares `difference` with zero.
struct Condition {
  enum class Relation : uint8_t { kZero, kNonZero, kNonNegative };
  SymInt difference;
  Relation relation;

  bool Holds(SymbolValues symbols) const;  // Returns false on overflow.
  Condition operator!() const;
  // Divides out the common factor, so that equivalent conditions compare equal: `2*n >= 3` becomes `n >= 2`, and
  // `2*n == 3` becomes false.
  Condition Canonical() const;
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

// Both ends are inclusive. The extreme values of int64_t mean that there is no bound.
struct Range {
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;

  bool Contains(int64_t value) const { return low <= value && value <= high; }
  bool operator==(const Range&) const = default;
};

// No larger int becomes a backed symbol, so that a sum of a few symbols cannot overflow.
inline constexpr int64_t kLargestSymbol = int64_t{1} << 60;
inline constexpr Range kAnyInteger{-kLargestSymbol, kLargestSymbol};
inline constexpr Range kAnySize{2, kLargestSymbol};

}  // namespace suture
