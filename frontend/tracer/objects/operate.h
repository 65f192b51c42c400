// Traces one operation of operations.def, by choosing the protocol that serves it.
#pragma once

#include <string_view>

#include "frontend/tracer/state/trace.h"

namespace suture {

// An operation of operations.def.
Object* Operate(Trace& trace, Operation operation, const Objects& operands);
// Among the globals and builtins of a function. Null if the name is absent.
Object* FindGlobal(Trace& trace, Object* function, Object* name);

}  // namespace suture
