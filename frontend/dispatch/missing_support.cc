#include "frontend/dispatch/missing_support.h"

#include <utility>

#include "frontend/dispatch/errors.h"
#include "frontend/tracer/state/models.h"

namespace suture {

void ReportMissingSupport(Journal& journal, const Owner& owner, bool has_break) {
  static bool has_warned = false;
  const std::optional<MissingSupport>& missing = FindMissingSupport();
  if (!missing || (has_warned && !has_break)) return;
  const CodeEntry& entry = EntryOf(FallbackKind::kUnsupportedTorch);
  const std::string message = entry.Message(missing->part, missing->why);
  journal.AddFallback({owner, owner.home, message, entry.code});
  if (!std::exchange(has_warned, true)) Warn("CompileWarning", message);
}

}  // namespace suture
