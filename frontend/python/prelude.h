// The Python routines in `suture._prelude`, which stand for protocols and builtins that call back into Python.
#pragma once

#include <string>
#include <string_view>

#include "frontend/python/ref.h"

namespace suture {

// Such as "protocols.construct". Never freed.
inline PyObject* Prelude(std::string_view name) { return Import("suture._prelude." + std::string(name)); }

}  // namespace suture
