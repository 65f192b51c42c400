// Reads the tokens of the text forms of graphs and sizes. What is not as expected throws std::runtime_error.
#pragma once

#include <string>
#include <string_view>

namespace suture {

class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  int line() const;  // Of the last token read.

  // Also skips comments, from `#` to the end of the line.
  void SkipSpace();
  bool Accept(std::string_view token);
  void Expect(std::string_view token);
  // Letters, digits and the characters of `also`.
  std::string Word(const char* what, std::string_view also = "_");

  template <typename Item>
  void List(std::string_view close, Item item) {
    if (Accept(close)) return;
    do item();
    while (Accept(","));
    Expect(close);
  }

 protected:
  std::string_view text_;
  size_t at_ = 0;
  size_t token_end_ = 0;
};

}  // namespace suture
