// Traces one operation of operations.def, by choosing the protocol that serves it.
#pragma once

#include <string_view>

#include "frontend/tracer/state/trace.h"

namespace suture {

Object* Operate(Trace& trace, Operation operation, const Objects& operands);
// Looks a name up in the globals and builtins of a function. Returns null if it is absent.
Object* FindGlobal(Trace& trace, Object* function, Object* name);

}  // namespace suture
