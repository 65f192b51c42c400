// Gives access to the *prelude*: the Python routines in `suture._prelude`, which are traced in place of the protocols
// and builtins that call back into Python.
#pragma once

#include <string>
#include <string_view>

#include "frontend/python/ref.h"

namespace suture {

// Looks up a name such as "protocols.construct". The result is never freed.
inline PyObject* Prelude(std::string_view name) { return Import("suture._prelude." + std::string(name)); }

}  // namespace suture
