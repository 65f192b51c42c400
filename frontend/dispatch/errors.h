// The exceptions and warnings of `suture.errors`.
#pragma once

#include <string>

#include "frontend/breaks.h"
#include "frontend/python/ref.h"

namespace suture {

// Bytes that are not UTF-8 are replaced.
Ref ToText(const std::string& text);
// (code, reason, hint, [(filename, line, column, function), ...])
Ref ToTuple(const Break& cause);

// These throw PythonError. `type` is a name in `suture.errors`.
[[noreturn]] void RaiseError(const char* type, const std::string& message);
[[noreturn]] void RaiseGraphBreakError(const Break& cause);
bool IsSutureError(PyObject* exception);
// Throws only if the user has made the warning an error.
void Warn(const char* type, const std::string& message);

}  // namespace suture
