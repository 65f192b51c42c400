// A SymBool is a truth value that may depend on symbols: comparisons of ints and floats, joined by `and` and `or`.
//
// The form is canonical: negation is pushed into the comparisons, and operands are flattened, sorted and unique.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ir/symbolic/condition.h"
#include "ir/symbolic/sym_float.h"

namespace suture {

class SymBool {
 public:
  enum class Kind : uint8_t { kIntegers, kFloats, kAnd, kOr };
  // Two floats are identical if both are NaN, or if they have the same bits.
  enum class Comparison : uint8_t { kLess, kLessEqual, kEqual, kIdentical };

  explicit SymBool(bool value);
  explicit SymBool(const Condition& condition);
  static SymBool Compare(Comparison comparison, const SymFloat& a, const SymFloat& b);
  // `kind` must be kAnd or kOr.
  static SymBool Join(Kind kind, absl::Span<const SymBool> operands);
  SymBool operator!() const;

  Kind kind() const;
  const Condition& condition() const;          // Only kIntegers has a condition.
  absl::Span<const SymBool> operands() const;  // Only kAnd and kOr have operands.
  std::optional<bool> AsConstant() const;

  // Returns nullopt if the answer depends on an overflow or a division by zero.
  std::optional<bool> TryEvaluate(SymbolValues symbols) const;
  void ForEachSymbol(absl::FunctionRef<void(int)> visit) const;
  std::string ToString(SymbolNames names = {}) const;

  bool operator==(const SymBool& other) const { return ToString() == other.ToString(); }

 private:
  struct Node;
  explicit SymBool(Node node);

  std::shared_ptr<const Node> node_;
};

inline SymBool operator&(const SymBool& a, const SymBool& b) { return SymBool::Join(SymBool::Kind::kAnd, {a, b}); }
inline SymBool operator|(const SymBool& a, const SymBool& b) { return SymBool::Join(SymBool::Kind::kOr, {a, b}); }

}  // namespace suture
