// Binary operators on traced objects, and direct calls of their special methods.
#pragma once

#include <string_view>

#include "frontend/tracer/state/trace.h"

namespace suture {

Object* ApplyOperator(Trace& trace, Operation operation, const Objects& operands);
// What a slot wrapper such as `int.__add__` gives, if no model of its own says. Null if that is unknown.
Object* CallSlotWrapper(Trace& trace, Object* wrapper, const Arguments& arguments);

}  // namespace suture
