#include "ir/symbolic/size_parser.h"

#include <cstdint>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace suture {
namespace {

constexpr int kMaxNesting = 64;
constexpr size_t kMaxSizeLength = 1024;

struct SizeParser {
  SymInt Factor(int depth) {
    if (depth > kMaxNesting) throw std::runtime_error("a size is nested too deeply");
    if (scanner.Accept("-")) return -Factor(depth + 1);
    if (scanner.Accept("(")) return SumBefore(")", depth + 1);
    const std::string word = scanner.Word("a size");
    if (int64_t number = 0; absl::SimpleAtoi(word, &number)) return number;
    if (absl::ascii_isdigit(word[0])) throw std::runtime_error(absl::StrCat("`", word, "` is not a 64-bit integer"));
    if ((word != "min" && word != "max") || !scanner.Accept("(")) return symbol(word);
    const SymInt left = SumBefore(",", depth + 1);
    const SymInt right = SumBefore(")", depth + 1);
    return word == "min" ? Min(left, right) : Max(left, right);
  }

  SymInt Product(int depth) {
    SymInt product = Factor(depth);
    for (;; ++depth) {
      CheckLength(product);
      if (scanner.Accept("*")) {
        product = product * Factor(depth);
      } else if (scanner.Accept("//")) {
        product = FloorDiv(product, Factor(depth));
      } else {
        return product;
      }
    }
  }

  SymInt Sum(int depth) {
    SymInt sum = Product(depth);
    while (true) {
      CheckLength(sum);
      if (scanner.Accept("+")) {
        sum = sum + Product(depth);
      } else if (scanner.Accept("-")) {
        sum = sum - Product(depth);
      } else {
        return sum;
      }
    }
  }

  SymInt SumBefore(std::string_view close, int depth) {
    SymInt sum = Sum(depth);
    scanner.Expect(close);
    return sum;
  }

  Scanner& scanner;
  absl::FunctionRef<SymInt(const std::string&)> symbol;
};

}  // namespace

SymInt ParseSize(Scanner& scanner, absl::FunctionRef<SymInt(const std::string&)> symbol) {
  return SizeParser{scanner, symbol}.Sum(0);
}

void CheckLength(const SymInt& size) {
  if (size.ToString().size() > kMaxSizeLength) throw std::runtime_error("a size is too long");
}

}  // namespace suture
