// Records and the catalogue as plain Python values, which python/suture/_core.pyi describes. All throw PythonError.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "frontend/python/ref.h"
#include "frontend/reports/journal.h"

namespace suture {

Ref Export(const Break& cause, int64_t count);
Ref Export(const Remark& remark);
// The ids of some roots, or nothing for all of them.
using Owners = std::optional<std::vector<int64_t>>;
Ref Export(const Journal& journal, const Owners& owners);
Ref ExportCatalogue();

}  // namespace suture
