// A SymInt is an integer that may depend on symbols, such as a size, a stride or an offset.
//
// An expression is a canonical polynomial over *atoms*: symbols, floor divisions, minima and maxima. So `==` proves
// that two expressions are equal, but only a ShapeEnv can prove that they differ, or order them.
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

// Arithmetic throws std::overflow_error if a coefficient overflows 64 bits.
class SymInt {
 public:
  struct Atom;
  struct Term {
    int64_t coefficient;
    std::vector<std::shared_ptr<const Atom>> factors;  // These are sorted, and there is at least one.
  };

  SymInt(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor)
  static SymInt Symbol(int id);
  static SymInt Of(std::shared_ptr<const Atom> atom);

  bool is_constant() const { return terms_ == nullptr; }
  int64_t constant() const { return constant_; }  // Returns the constant term.
  absl::Span<const Term> terms() const { return terms_ ? absl::MakeConstSpan(*terms_) : absl::Span<const Term>(); }
  std::optional<int> AsSymbol() const;

  // Returns nullopt on overflow or division by zero.
  std::optional<int64_t> TryEvaluate(SymbolValues symbols) const {
    return is_constant() ? constant_ : EvaluateTerms(symbols);
  }
  // Returns 0 where TryEvaluate fails, so use it only on expressions that guards keep in range.
  int64_t Evaluate(SymbolValues symbols) const { return TryEvaluate(symbols).value_or(0); }

  // Splits the terms into the multiples of `divisor`, which must be a single term, and the others:
  // `*this == quotient * divisor + rest`.
  struct Division;
  Division DivideTerms(const SymInt& divisor) const;

  // Visits every occurrence of a symbol, including those inside other atoms.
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
  int symbol = -1;  // This is negative unless `kind` is kSymbol.
  SymInt left;
  SymInt right;
  std::string key;  // Atoms are compared and sorted by this text.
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
