#include "frontend/reports/codes.h"

#include <algorithm>
#include <stdexcept>

namespace suture {
namespace {

constexpr CodeEntry kCatalogue[] = {
#define SUTURE_CODE(text, ...) {.code = text, __VA_ARGS__},
#define SUTURE_BREAK(id, ...) SUTURE_CODE(__VA_ARGS__)
#define SUTURE_FALLBACK(id, ...) SUTURE_CODE(__VA_ARGS__)
#include "frontend/reports/codes.def"
#undef SUTURE_CODE
#undef SUTURE_BREAK
#undef SUTURE_FALLBACK
};

const CodeEntry& Find(std::string_view code) { return *std::ranges::find(kCatalogue, code, &CodeEntry::code); }

}  // namespace

std::string CodeEntry::Message(std::string_view first, std::string_view second) const {
  std::string text;
  std::string_view rest = message;
  for (const std::string_view fact : {first, second}) {
    const size_t start = rest.find('{');
    text.append(rest.substr(0, start)).append(fact);
    rest = start == std::string_view::npos ? "" : rest.substr(rest.find('}') + 1);
  }
  return text.append(rest);
}

absl::Span<const CodeEntry> Catalogue() { return kCatalogue; }

#define SUTURE_CODE(...)

const CodeEntry& EntryOf(BreakKind kind) {
  switch (kind) {
#define SUTURE_FALLBACK(...)
#define SUTURE_BREAK(id, code, ...) \
  case BreakKind::id: return Find(code);
#include "frontend/reports/codes.def"  // NOLINT(readability-duplicate-include)
#undef SUTURE_BREAK
#undef SUTURE_FALLBACK
  }
  throw std::logic_error("an unknown kind of break");
}

const CodeEntry& EntryOf(FallbackKind kind) {
  switch (kind) {
#define SUTURE_BREAK(...)
#define SUTURE_FALLBACK(id, code, ...) \
  case FallbackKind::id: return Find(code);
#include "frontend/reports/codes.def"  // NOLINT(readability-duplicate-include)
#undef SUTURE_BREAK
#undef SUTURE_FALLBACK
  }
  throw std::logic_error("an unknown kind of fallback");
}

}  // namespace suture
