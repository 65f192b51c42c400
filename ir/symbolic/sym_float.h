// A SymFloat is a float that may depend on symbols, with Python's arithmetic.
//
// Rounding rules out most algebra, so an expression is a tree that only exact rewrites normalise: constants are folded,
// the operands of sums and products are sorted, and identity operations are dropped.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "ir/symbolic/sym_int.h"

namespace suture {

class SymFloat {
 public:
  enum class Operation : uint8_t { kAdd, kSubtract, kMultiply, kDivide, kFloorDivide, kRemainder, kMin, kMax };

  explicit SymFloat(double value);
  explicit SymFloat(const SymInt& value);
  // The symbol's entry in SymbolValues holds the bits of the float.
  static SymFloat Symbol(int id);
  // Throws std::overflow_error for a division by the constant zero.
  static SymFloat Apply(Operation operation, const SymFloat& a, const SymFloat& b);

  std::optional<double> AsConstant() const;
  std::optional<int> AsSymbol() const;
  // Returns nullopt on division by zero, or if an int overflows.
  std::optional<double> TryEvaluate(SymbolValues symbols) const;
  void ForEachSymbol(absl::FunctionRef<void(int)> visit) const;
  std::string ToString(SymbolNames names = {}) const;

  bool operator==(const SymFloat& other) const { return ToString() == other.ToString(); }

 private:
  struct Node;
  explicit SymFloat(Node node);

  std::shared_ptr<const Node> node_;
};

}  // namespace suture
