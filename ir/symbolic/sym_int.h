// Integers that may depend on symbols: sizes, strides and offsets.
//
// An expression is kept as a canonical polynomial over atoms (symbols, floor divisions, minima and maxima), so `==`
// proves two of them equal. That they differ, or how they compare, only a ShapeEnv can say.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

namespace suture {

using SymbolValues = absl::Span<const int64_t>;
using SymbolNames = absl::Span<const std::string>;  // A symbol without a name prints as `s0`, `s1`, ...

// Arithmetic throws std::overflow_error if a coefficient leaves 64 bits.
class SymInt {
 public:
  struct Atom;
  struct Term {
    int64_t coefficient;
    std::vector<std::shared_ptr<const Atom>> factors;  // Sorted, and never empty.
  };

  SymInt(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor)
  static SymInt Symbol(int id);
  static SymInt Of(std::shared_ptr<const Atom> atom);

  bool is_constant() const { return terms_ == nullptr; }
  int64_t constant() const { return constant_; }  // The constant term.
  absl::Span<const Term> terms() const { return terms_ ? absl::MakeConstSpan(*terms_) : absl::Span<const Term>(); }
  std::optional<int> AsSymbol() const;

  // Nothing on overflow or division by zero.
  std::optional<int64_t> TryEvaluate(SymbolValues symbols) const {
    return is_constant() ? constant_ : EvaluateTerms(symbols);
  }
  // For expressions that guards have shown to be in range.
  int64_t Evaluate(SymbolValues symbols) const { return TryEvaluate(symbols).value_or(0); }

  // Divides the terms that `divisor`, a single term, goes into: `*this == quotient * divisor + rest`.
  struct Division;
  Division DivideTerms(const SymInt& divisor) const;

  // Once for each occurrence, also inside other atoms.
  void ForEachSymbol(absl::FunctionRef<void(int)> visit) const;
  bool Mentions(int symbol) const;
  SymInt Substitute(int symbol, const SymInt& value) const;
  // Replaces the atoms for which `replacement` gives a value, innermost first.
  SymInt Rewrite(absl::FunctionRef<std::optional<SymInt>(const Atom&)> replacement) const;

  std::string ToString(SymbolNames names = {}) const;

  friend SymInt operator+(const SymInt& a, const SymInt& b);
  friend SymInt operator*(const SymInt& a, const SymInt& b);
  friend SymInt FloorDiv(const SymInt& a, const SymInt& b);
  friend SymInt Min(const SymInt& a, const SymInt& b);
  friend SymInt Max(const SymInt& a, const SymInt& b);
  friend bool operator==(const SymInt& a, const SymInt& b);

  template <typename H>
  friend H AbslHashValue(H state, const SymInt& value) {
    return H::combine(std::move(state), value.constant_, value.HashOfTerms());
  }

 private:
  SymInt(int64_t constant, std::vector<Term> terms);
  static SymInt FromAtom(Atom atom);
  std::optional<int64_t> EvaluateTerms(SymbolValues symbols) const;
  size_t HashOfTerms() const;

  int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct SymInt::Atom {
  enum class Kind : uint8_t { kSymbol, kFloorDiv, kMin, kMax };
  Kind kind = Kind::kSymbol;
  int symbol = -1;  // Negative for the other kinds.
  SymInt left;
  SymInt right;
  std::string key;  // Orders and identifies atoms.
};

struct SymInt::Division {
  SymInt quotient;
  SymInt rest;
};

SymInt FloorDiv(const SymInt& a, const SymInt& b);
SymInt Min(const SymInt& a, const SymInt& b);
SymInt Max(const SymInt& a, const SymInt& b);
inline SymInt operator-(const SymInt& a) { return a * -1; }
inline SymInt operator-(const SymInt& a, const SymInt& b) { return a + -b; }
inline SymInt Mod(const SymInt& a, const SymInt& b) { return a - FloorDiv(a, b) * b; }
inline SymInt CeilDiv(const SymInt& a, const SymInt& positive) { return FloorDiv(a + positive - 1, positive); }

}  // namespace suture
