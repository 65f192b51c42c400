// Puts instructions in an order in which only loops jump backwards.
//
// From 3.12 on, CPython moves exception handlers to the end of the code, from where they jump back. The tracer would
// take each such jump for the back edge of a loop, and all that it spans for the loop's body.
#pragma once

#include "frontend/bytecode/code.h"

namespace suture {

// A handler comes right after the last instruction that it covers; otherwise the order is kept. Instructions that
// cannot be reached are dropped.
void Arrange(Code& code);

}  // namespace suture
