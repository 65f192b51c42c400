// Records and the catalogue as plain Python values, which python/suture/_core.pyi describes. All throw PythonError.
#pragma once

#include <cstdint>
#include <optional>

#include "frontend/dispatch/journal.h"
#include "frontend/python/ref.h"

namespace suture {

Ref Export(const Break& cause, int64_t count);
Ref Export(const Remark& remark);
// The records of one compiled function, or of all.
Ref Export(const Journal& journal, std::optional<int64_t> owner);
Ref ExportCatalogue();

}  // namespace suture
