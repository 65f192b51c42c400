// Scanner is the tokenizer for the text forms of graphs and sizes. Unexpected text throws std::runtime_error.
#pragma once

#include <string>
#include <string_view>

namespace suture {

class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  int line() const;  // Returns the line of the last token that was read.

  // Skips white space, and comments from `#` to the end of the line.
  void SkipSpace();
  bool Accept(std::string_view token);
  void Expect(std::string_view token);
  // Reads a run of letters, digits and the characters of `also`. `what` names it in the error if there is none.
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
