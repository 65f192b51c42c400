// Traces binary operators, and direct calls of their special methods.
#pragma once

#include <string_view>

#include "frontend/tracer/state/trace.h"

namespace suture {

Object* ApplyOperator(Trace& trace, Operation operation, const Objects& operands);
// Traces a slot wrapper such as `int.__add__` that has no model of its own. Returns null to decline.
Object* CallSlotWrapper(Trace& trace, Object* wrapper, const Arguments& arguments);

}  // namespace suture
