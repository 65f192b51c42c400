#include "ir/symbolic/scanner.h"

#include <algorithm>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace suture {

int Scanner::line() const { return 1 + static_cast<int>(std::count(text_.begin(), text_.begin() + token_end_, '\n')); }

void Scanner::SkipSpace() {
  while (at_ < text_.size() && (absl::ascii_isspace(text_[at_]) || text_[at_] == '#')) {
    at_ = text_[at_] == '#' ? std::min(text_.find('\n', at_), text_.size()) : at_ + 1;
  }
}

bool Scanner::Accept(std::string_view token) {
  SkipSpace();
  if (!text_.substr(at_).starts_with(token)) return false;
  token_end_ = at_ += token.size();
  return true;
}

void Scanner::Expect(std::string_view token) {
  if (!Accept(token)) throw std::runtime_error(absl::StrCat("expected `", std::string(token), "`"));
}

std::string Scanner::Word(const char* what, std::string_view also) {
  SkipSpace();
  const size_t start = at_;
  while (at_ < text_.size() && (absl::ascii_isalnum(text_[at_]) || also.find(text_[at_]) != std::string::npos)) ++at_;
  token_end_ = at_;
  if (at_ == start) throw std::runtime_error(absl::StrCat("expected ", what));
  return std::string(text_.substr(start, at_ - start));
}

}  // namespace suture
