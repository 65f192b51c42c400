// Seeded random expressions for property tests.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "ir/symbolic/condition.h"

namespace suture {

class RandomSizes {
 public:
  explicit RandomSizes(unsigned seed) : random_(seed) {}

  int64_t Between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }

  SymInt Size(const std::vector<SymInt>& symbols, int depth) {
    if (depth == 0 || Between(0, 5) == 0) {
      return Between(0, 3) == 0 ? SymInt(Between(-3, 4)) : symbols[Between(0, std::ssize(symbols) - 1)];
    }
    const SymInt a = Size(symbols, depth - 1);
    const SymInt b = Size(symbols, depth - 1);
    switch (Between(0, b == 0 ? 6 : 8)) {
      case 0:
      case 1: return a + b;
      case 2:
      case 3: return a - b;
      case 4: return a * b;
      case 5: return Min(a, b);
      case 6: return Max(a, b);
      case 7: return FloorDiv(a, b);
      default: return Mod(a, b);
    }
  }

  Condition Comparison(const std::vector<SymInt>& symbols, int depth) {
    const SymInt size = Size(symbols, depth);
    const int64_t relation = Between(0, 5);
    return {size + Between(-2, 2), static_cast<Condition::Relation>(relation < 2 ? relation : 2)};
  }

 private:
  std::mt19937 random_;
};

}  // namespace suture
