// Tells the user that a library which the program has imported is not compiled, such as a PyTorch that is too new.
#pragma once

#include "frontend/reports/journal.h"

namespace suture {

// This is called after each trace of `owner`. The first call that finds a library without support warns and records a
// fallback. Later ones record it only if the trace ended in a break, since any other trace has left nothing to the
// library. Throws PythonError if the user has made the warning an error.
void ReportMissingSupport(Journal& journal, const Owner& owner, bool has_break);

}  // namespace suture
