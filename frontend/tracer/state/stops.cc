#include "frontend/tracer/state/stops.h"

#include "absl/strings/str_cat.h"

namespace suture {

void StopSilently() { throw Stop{Stop::Kind::kSilent, {}}; }

void BreakGraph(BreakKind kind, const std::string& first, const std::string& second) {
  throw Stop{Stop::Kind::kBreak, Break::Of(kind, first, second)};
}

void StopAtError(const std::string& what) {
  throw Stop{Stop::Kind::kError, Break::Of(BreakKind::kPythonOperation, absl::StrCat(what, " with these operands"))};
}

}  // namespace suture
