#include "frontend/breaks.h"

#include "absl/strings/str_replace.h"

namespace suture {
namespace {

struct BreakInfo {
  const char* code;
  const char* reason;
  const char* hint;
};

constexpr BreakInfo kBreaks[] = {
#define SUTURE_BREAK(id, code, reason, hint) {code, reason, hint},
#include "frontend/breaks.def"
};

}  // namespace

Break Break::Of(BreakKind kind, const std::string& first, const std::string& second) {
  return {kind, absl::StrReplaceAll(kBreaks[static_cast<int>(kind)].reason, {{"$0", first}, {"$1", second}})};
}

const char* Break::code() const { return kBreaks[static_cast<int>(kind)].code; }
const char* Break::hint() const { return kBreaks[static_cast<int>(kind)].hint; }

}  // namespace suture
