// Raises the exceptions and warnings of `suture.errors`.
#pragma once

#include <cstdint>
#include <string>

#include "frontend/python/ref.h"
#include "frontend/reports/journal.h"

namespace suture {

// This is the inverse of ToUtf8. Any other bytes that are not UTF-8 are replaced.
Ref ToText(const std::string& text);

// Each Raise function throws PythonError. `type` is a name in `suture.errors`.
[[noreturn]] void RaiseError(const char* type, const std::string& message);
[[noreturn]] void RaiseGraphBreakError(const Break& cause, int64_t count = 1);
[[noreturn]] void RaiseRecompileLimitError(const Remark& fallback);
bool IsSutureError(PyObject* exception);
// Throws only if the user has made the warning an error.
void Warn(const char* type, const std::string& message);

}  // namespace suture
