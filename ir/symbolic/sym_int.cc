#include "ir/symbolic/sym_int.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"

namespace suture {
namespace {

using Term = SymInt::Term;
using Kind = SymInt::Atom::Kind;
using AtomPtr = std::shared_ptr<const SymInt::Atom>;

// Multiplying out and substituting can grow an expression exponentially.
constexpr size_t kMostFactorsInProduct = size_t{1} << 16;
constexpr size_t kLongestAtom = size_t{1} << 13;

size_t CountFactors(const SymInt& value) {
  size_t count = 0;
  for (const Term& term : value.terms()) count += term.factors.size();
  return count;
}

[[noreturn]] void TooLong() { throw std::overflow_error("an expression is too long"); }
[[noreturn]] void Overflow() { throw std::overflow_error("a size does not fit in 64 bits"); }

int64_t Add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) Overflow();
  return sum;
}

int64_t Multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) Overflow();
  return product;
}

std::optional<int64_t> FloorQuotient(int64_t a, int64_t b) {
  if (b == 0 || (b == -1 && a == INT64_MIN)) return std::nullopt;
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

bool AtomBefore(const AtomPtr& a, const AtomPtr& b) { return a->key < b->key; }

bool TermBefore(const Term& a, const Term& b) {
  return std::ranges::lexicographical_compare(a.factors, b.factors, AtomBefore);
}

bool SameFactors(const Term& a, const Term& b) {
  return std::ranges::equal(a.factors, b.factors, [](const AtomPtr& x, const AtomPtr& y) { return x->key == y->key; });
}

std::optional<int64_t> EvaluateAtom(const SymInt::Atom& atom, SymbolValues symbols) {
  if (atom.symbol >= 0) return symbols[atom.symbol];
  const std::optional<int64_t> left = atom.left.TryEvaluate(symbols);
  const std::optional<int64_t> right = atom.right.TryEvaluate(symbols);
  if (!left || !right) return std::nullopt;
  if (atom.kind == Kind::kFloorDiv) return FloorQuotient(*left, *right);
  return atom.kind == Kind::kMin ? std::min(*left, *right) : std::max(*left, *right);
}

std::string AtomToString(const SymInt::Atom& atom, SymbolNames names) {
  if (atom.symbol >= 0) {
    return std::cmp_less(atom.symbol, names.size()) ? names[atom.symbol] : absl::StrCat("s", atom.symbol);
  }
  if (atom.kind != Kind::kFloorDiv) {
    return absl::StrCat(atom.kind == Kind::kMin ? "min(" : "max(", atom.left.ToString(names), ", ",
                        atom.right.ToString(names), ")");
  }
  const auto operand = [&](const SymInt& value) {
    const bool bare = value.is_constant() || value.AsSymbol();
    return bare ? value.ToString(names) : absl::StrCat("(", value.ToString(names), ")");
  };
  return absl::StrCat("(", operand(atom.left), " // ", operand(atom.right), ")");
}

const SymInt::Atom* AsAtom(const SymInt& value) {
  if (value.constant() != 0 || value.terms().size() != 1) return nullptr;
  const Term& term = value.terms()[0];
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
}

// Returns the minimum or maximum if the form of the operands alone shows which one it is.
std::optional<SymInt> EvidentExtreme(Kind kind, const SymInt& a, const SymInt& b) {
  const auto same_term = [](const Term& x, const Term& y) {
    return x.coefficient == y.coefficient && SameFactors(x, y);
  };
  if (std::ranges::equal(a.terms(), b.terms(), same_term)) {
    return (a.constant() < b.constant()) == (kind == Kind::kMin) ? a : b;
  }
  const auto absorbs = [&](const SymInt& outer, const SymInt& operand) {
    const SymInt::Atom* atom = AsAtom(outer);
    return atom != nullptr && atom->kind == kind && (atom->left == operand || atom->right == operand);
  };
  if (absorbs(a, b)) return a;
  if (absorbs(b, a)) return b;
  return std::nullopt;
}

SymInt::Atom Commuted(Kind kind, const SymInt& a, const SymInt& b) {
  const bool in_order = std::pair(a.is_constant(), a.ToString()) < std::pair(b.is_constant(), b.ToString());
  return {.kind = kind, .left = in_order ? a : b, .right = in_order ? b : a};
}

using Replacement = absl::FunctionRef<std::optional<SymInt>(const SymInt::Atom&)>;

// Returns nullopt if the atom is unchanged.
std::optional<SymInt> RewriteAtom(const SymInt::Atom& atom, Replacement replacement) {
  if (atom.kind == Kind::kSymbol) return replacement(atom);
  const SymInt left = atom.left.Rewrite(replacement);
  const SymInt right = atom.right.Rewrite(replacement);
  if (left == atom.left && right == atom.right) return replacement(atom);
  const SymInt rebuilt = atom.kind == Kind::kFloorDiv ? FloorDiv(left, right)
                         : atom.kind == Kind::kMin    ? Min(left, right)
                                                      : Max(left, right);
  const SymInt::Atom* same = AsAtom(rebuilt);
  return same != nullptr && same->kind == atom.kind && rebuilt != left && rebuilt != right
             ? replacement(*same).value_or(rebuilt)
             : rebuilt;
}

}  // namespace

SymInt::SymInt(int64_t constant, std::vector<Term> terms) : constant_(constant) {
  std::ranges::sort(terms, TermBefore);
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant_ = Add(constant_, term.coefficient);
    } else if (!merged.empty() && SameFactors(merged.back(), term)) {
      merged.back().coefficient = Add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (!merged.empty()) terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
}

SymInt SymInt::FromAtom(Atom atom) {
  atom.key = AtomToString(atom, {});
  if (atom.key.size() > kLongestAtom) TooLong();
  return Of(std::make_shared<const Atom>(std::move(atom)));
}

SymInt SymInt::Of(std::shared_ptr<const Atom> atom) { return SymInt(0, {Term{1, {std::move(atom)}}}); }

SymInt SymInt::Symbol(int id) { return FromAtom({.symbol = id}); }

std::optional<int> SymInt::AsSymbol() const {
  const Atom* atom = AsAtom(*this);
  return atom != nullptr && atom->kind == Kind::kSymbol ? std::optional(atom->symbol) : std::nullopt;
}

void SymInt::ForEachSymbol(absl::FunctionRef<void(int)> visit) const {
  for (const Term& term : terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (atom->kind == Kind::kSymbol) visit(atom->symbol);
      atom->left.ForEachSymbol(visit);
      atom->right.ForEachSymbol(visit);
    }
  }
}

bool SymInt::Mentions(int symbol) const {
  bool found = false;
  ForEachSymbol([&](int other) { found |= other == symbol; });
  return found;
}

SymInt SymInt::Substitute(int symbol, const SymInt& value) const {
  return Rewrite([&](const Atom& atom) { return atom.symbol == symbol ? std::optional(value) : std::nullopt; });
}

SymInt SymInt::Rewrite(Replacement replacement) const {
  std::vector<Term> kept;
  std::optional<SymInt> changed;
  for (const Term& term : terms()) {
    Term same{term.coefficient, {}};
    SymInt product = 1;
    for (const AtomPtr& atom : term.factors) {
      if (const std::optional<SymInt> value = RewriteAtom(*atom, replacement)) {
        product = product * *value;
      } else {
        same.factors.push_back(atom);
      }
    }
    if (same.factors.size() == term.factors.size()) {
      kept.push_back(std::move(same));
    } else {
      changed = changed.value_or(0) + product * SymInt(0, {std::move(same)});
    }
  }
  return changed ? *changed + SymInt(constant_, std::move(kept)) : *this;
}

std::optional<int64_t> SymInt::EvaluateTerms(SymbolValues symbols) const {
  int64_t sum = constant_;
  for (const Term& term : *terms_) {
    int64_t product = term.coefficient;
    for (const AtomPtr& atom : term.factors) {
      const std::optional<int64_t> factor = EvaluateAtom(*atom, symbols);
      if (!factor || __builtin_mul_overflow(product, *factor, &product)) return std::nullopt;
    }
    if (__builtin_add_overflow(sum, product, &sum)) return std::nullopt;
  }
  return sum;
}

size_t SymInt::HashOfTerms() const {
  size_t hash = 0;
  for (const Term& term : terms()) hash = absl::HashOf(hash, term.coefficient, term.factors[0]->key);
  return hash;
}

SymInt::Division SymInt::DivideTerms(const SymInt& divisor) const {
  if (divisor.terms().size() + (divisor.constant_ != 0 ? 1 : 0) != 1) return {0, *this};
  const Term by = divisor.is_constant() ? Term{divisor.constant_, {}} : divisor.terms()[0];
  if (by.coefficient < 0) {
    const Division positive = DivideTerms(-divisor);
    return {-positive.quotient, positive.rest};
  }
  std::vector<Term> all(terms().begin(), terms().end());
  all.push_back({constant_, {}});
  std::vector<Term> quotient;
  std::vector<Term> rest;
  for (const Term& term : all) {
    if (term.coefficient % by.coefficient != 0 || !std::ranges::includes(term.factors, by.factors, AtomBefore)) {
      rest.push_back(term);
      continue;
    }
    Term& part = quotient.emplace_back(Term{term.coefficient / by.coefficient, {}});
    std::ranges::set_difference(term.factors, by.factors, std::back_inserter(part.factors), AtomBefore);
  }
  return {SymInt(0, std::move(quotient)), SymInt(0, std::move(rest))};
}

std::string SymInt::ToString(SymbolNames names) const {
  std::string text;
  const auto append = [&](int64_t coefficient, const std::string& factors) {
    const uint64_t magnitude = coefficient < 0 ? -static_cast<uint64_t>(coefficient) : coefficient;
    if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
    if (text.empty() && coefficient < 0) text += '-';
    if (magnitude != 1 || factors.empty()) absl::StrAppend(&text, magnitude, factors.empty() ? "" : "*");
    text += factors;
  };
  for (const Term& term : terms()) {
    std::string factors;
    for (const AtomPtr& atom : term.factors) {
      absl::StrAppend(&factors, factors.empty() ? "" : "*", AtomToString(*atom, names));
    }
    append(term.coefficient, factors);
  }
  if (constant_ != 0 || text.empty()) append(constant_, "");
  return text;
}

SymInt operator+(const SymInt& a, const SymInt& b) {
  if (a.is_constant() || b.is_constant()) {
    SymInt sum = a.is_constant() ? b : a;
    sum.constant_ = Add(a.constant_, b.constant_);
    return sum;
  }
  std::vector<Term> terms = *a.terms_;
  terms.insert(terms.end(), b.terms_->begin(), b.terms_->end());
  return {Add(a.constant_, b.constant_), std::move(terms)};
}

SymInt operator*(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant()) return Multiply(a.constant_, b.constant_);
  if (CountFactors(a) * b.terms().size() + CountFactors(b) * a.terms().size() > kMostFactorsInProduct) TooLong();
  std::vector<Term> terms;
  for (const Term& y : b.terms()) terms.push_back({Multiply(a.constant_, y.coefficient), y.factors});
  for (const Term& x : a.terms()) {
    terms.push_back({Multiply(x.coefficient, b.constant_), x.factors});
    for (const Term& y : b.terms()) {
      Term& product = terms.emplace_back(Term{Multiply(x.coefficient, y.coefficient), {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(product.factors), AtomBefore);
    }
  }
  return {Multiply(a.constant_, b.constant_), std::move(terms)};
}

SymInt FloorDiv(const SymInt& a, const SymInt& b) {
  if (b == 0) throw std::overflow_error("a size is divided by zero");
  if (b == -1) return -a;
  if (a == b) return 1;
  const auto [quotient, rest] = a.DivideTerms(b);
  if (rest == 0) return quotient;
  if (rest.is_constant() && b.is_constant()) return quotient + FloorQuotient(rest.constant_, b.constant_).value_or(0);
  return quotient + SymInt::FromAtom({.kind = Kind::kFloorDiv, .left = rest, .right = b});
}

SymInt Min(const SymInt& a, const SymInt& b) {
  const std::optional<SymInt> evident = EvidentExtreme(Kind::kMin, a, b);
  return evident ? *evident : SymInt::FromAtom(Commuted(Kind::kMin, a, b));
}

SymInt Max(const SymInt& a, const SymInt& b) {
  const std::optional<SymInt> evident = EvidentExtreme(Kind::kMax, a, b);
  return evident ? *evident : SymInt::FromAtom(Commuted(Kind::kMax, a, b));
}

bool operator==(const SymInt& a, const SymInt& b) {
  if (a.constant_ != b.constant_) return false;
  return a.terms_ == b.terms_ || std::ranges::equal(a.terms(), b.terms(), [](const Term& x, const Term& y) {
           return x.coefficient == y.coefficient && SameFactors(x, y);
         });
}

}  // namespace suture
