// Floats that may depend on symbols, with Python's arithmetic.
//
// Rounding forbids most algebra, so an expression is a tree, made canonical only by what is exact: constants are
// folded, sums and products are ordered, and operations that change nothing are dropped.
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
  // Among SymbolValues, the symbol's value is the bits of the float.
  static SymFloat Symbol(int id);
  // Throws std::overflow_error for a division by the constant zero.
  static SymFloat Apply(Operation operation, const SymFloat& a, const SymFloat& b);

  std::optional<double> AsConstant() const;
  std::optional<int> AsSymbol() const;
  // Nothing on division by zero, or if an int overflows.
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
