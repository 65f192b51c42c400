#include "ir/public_shapes/value_parser.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "ir/symbolic/scanner.h"

namespace suture {
namespace {

constexpr int kMaxNesting = 400;
constexpr std::string_view kKeywords[] = {"and", "or", "not", "True", "False", "inf", "nan"};

bool IsNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '_' || static_cast<unsigned char>(c) >= 0x80; }

size_t SourceLength(std::string_view text) {
  const auto end_of_name = [&](size_t at) {
    return std::find_if_not(text.begin() + at, text.end(), IsNameCharacter) - text.begin();
  };
  size_t length = text.empty() || absl::ascii_isdigit(text[0]) ? 0 : end_of_name(0);
  while (length > 0 && length + 1 < text.size()) {
    if (text[length] == '.' && IsNameCharacter(text[length + 1])) {
      length = end_of_name(length + 1);
    } else if (const size_t close = text[length] == '[' ? text.find(']', length) : 0;
               close > 0 && close < text.size()) {
      length = close + 1;
    } else {
      break;
    }
  }
  return length;
}

class ValueParser : public Scanner {
 public:
  ValueParser(std::string_view text, absl::FunctionRef<SymValue(const std::string&)> symbol)
      : Scanner(text), symbol_(symbol) {}

  SymValue Parse() {
    SymValue value = Expression(kOr, 0);
    SkipSpace();
    if (at_ != text_.size()) throw std::runtime_error(absl::StrCat("unexpected text at column ", at_));
    return value;
  }

 private:
  enum Precedence : uint8_t { kOr, kAnd, kComparison, kSum, kProduct, kUnary };
  struct Infix {
    std::string_view name;
    Precedence precedence;
  };
  // Longer operators come first, so that `<=` is not read as `<`.
  static constexpr Infix kInfixes[] = {
      {"or", kOr},         {"and", kAnd},      {"<=", kComparison}, {">=", kComparison}, {"==", kComparison},
      {"!=", kComparison}, {"<", kComparison}, {">", kComparison},  {"+", kSum},         {"-", kSum},
      {"*", kProduct},     {"//", kProduct},   {"/", kProduct},     {"%", kProduct}};

  std::string_view Rest() {
    SkipSpace();
    return text_.substr(at_);
  }

  bool AcceptOperator(std::string_view name) {
    return (!IsNameCharacter(name[0]) || SourceLength(Rest()) == name.size()) && Accept(name);
  }

  SymValue Expression(int weakest, int depth) {
    SymValue left = Operand(depth + 1);
    std::optional<SymValue> compared;  // This is the middle operand of a chain such as `0 <= i < n`.
    while (true) {
      const Infix* infix = std::ranges::find_if(
          kInfixes, [&](const Infix& row) { return row.precedence >= weakest && AcceptOperator(row.name); });
      if (infix == std::end(kInfixes)) return left;
      SymValue right = Expression(infix->precedence + 1, depth + 1);
      const bool compares = infix->precedence == kComparison;
      left = compares && compared ? Apply("and", {left, Apply(infix->name, {*compared, right})})
                                  : Apply(infix->name, {left, right});
      compared = compares ? std::optional(std::move(right)) : std::nullopt;
    }
  }

  SymValue Operand(int depth) {
    if (depth > kMaxNesting) throw std::runtime_error("an expression is nested too deeply");
    if (std::optional<SymValue> number = Number()) return *std::move(number);
    if (AcceptOperator("not")) return Apply("not", {Expression(kComparison, depth)});
    if (Accept("-")) return Apply("-", {Expression(kUnary, depth)});
    if (Accept("(")) {
      SymValue inner = Expression(kOr, depth);
      Expect(")");
      return inner;
    }
    const std::string name(Rest().substr(0, SourceLength(Rest())));
    if (name.empty()) throw std::runtime_error(absl::StrCat("expected a value at column ", at_));
    at_ += name.size();
    if (name == "True" || name == "False") return SymBool(name == "True");
    if (!Accept("(")) return symbol_(name);
    std::vector<SymValue> arguments;
    List(")", [&] { arguments.push_back(Expression(kOr, depth)); });
    return Apply(name, arguments);
  }

  std::optional<SymValue> Number() {
    const std::string_view rest = Rest();
    const std::string_view magnitude = rest.substr(rest.starts_with('-') ? 1 : 0);
    const std::string_view name = magnitude.substr(0, SourceLength(magnitude));
    if (!name.empty() && name != "inf" && name != "nan") return std::nullopt;
    double real = 0;
    int64_t whole = 0;
    const std::from_chars_result as_float = std::from_chars(rest.data(), rest.data() + rest.size(), real);
    const std::from_chars_result as_int = std::from_chars(rest.data(), rest.data() + rest.size(), whole);
    if (as_float.ptr == rest.data()) return std::nullopt;
    const bool is_int = as_int.ptr == as_float.ptr;
    if ((is_int ? as_int : as_float).ec != std::errc()) throw std::overflow_error("a number does not fit in 64 bits");
    at_ += as_float.ptr - rest.data();
    return is_int ? SymValue(SymInt(whole)) : SymValue(SymFloat(real));
  }

  absl::FunctionRef<SymValue(const std::string&)> symbol_;
};

}  // namespace

SymValue ParseValue(std::string_view text, absl::FunctionRef<SymValue(const std::string&)> symbol) {
  return ValueParser(text, symbol).Parse();
}

bool IsSource(std::string_view text) {
  return !text.empty() && SourceLength(text) == text.size() && std::ranges::count(kKeywords, text) == 0;
}

}  // namespace suture
