// Reads what the text forms of graphs and schedules have in common: sizes, addresses, dtypes and literals.
//
// Any name in a size other than `i0`, `i1`, ... is a symbol. What is not as expected throws std::runtime_error.
#pragma once

#include <charconv>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "ir/graph/float_errors.h"
#include "ir/graph/op.h"
#include "ir/symbolic/layout.h"
#include "ir/symbolic/scanner.h"

namespace suture {

template <typename T>
std::optional<T> NumberFrom(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

class IrScanner : public Scanner {
 public:
  // The symbols in `names` keep their numbers, and any others are numbered as they appear.
  explicit IrScanner(std::string_view text, SymbolNames names = {});

  [[noreturn]] static void Fail(const std::string& why);
  absl::Status ErrorHere(const std::exception& error) const;

  bool Peek(std::string_view token);
  bool IsAtEnd();
  int NextColumn();
  // Expects `token` after a value that has just been read, and returns that value.
  template <typename T>
  T Before(std::string_view token, T value) {
    Expect(token);
    return value;
  }

  template <typename T = int>
  T Number(const char* what) {
    const std::optional<T> number = NumberFrom<T>(Word(what, "-"));
    if (!number) Fail(std::string("expected ") + what);
    return *number;
  }
  // Reads an expression in which the axes `i0`, `i1`, ... count as symbols. ToIndex tells them apart.
  SymInt Sum();
  static Affine ToIndex(const SymInt& sum, int rank);
  Affine Index(int rank) { return ToIndex(Sum(), rank); }
  SymInt Size();
  // Returns the number of a symbol, and fails with `otherwise` for any other size.
  int SymbolName(const char* otherwise);
  void AddExtent(Shape& shape);
  Shape Extents();

  DType DTypeName();
  Op OpName(const char* what = "an operation");
  Scalar Literal(DType dtype) { return ToScalar(Word("a value", ".+-"), dtype); }
  static Scalar ToScalar(const std::string& text, DType dtype);
  Watch OptionalWatch();

  const std::vector<std::string>& symbol_names() const { return symbol_names_; }
  // A text gives no hints, so each is a default.
  std::vector<int64_t> SymbolHints() const;

 private:
  std::vector<std::string> symbol_names_;
};

}  // namespace suture
