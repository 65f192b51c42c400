// Traces sets, which the guards build and query with CPython's own functions.
#pragma once

#include <string_view>

#include "frontend/tracer/state/trace.h"

namespace suture {

Object* BuildSet(Trace& trace, const Objects& items);

}  // namespace suture
