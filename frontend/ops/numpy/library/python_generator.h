// Draws from an object of Python's `random` module in C. These are subroutines, whose `state` is that object.
#pragma once

#include "ir/graph/subroutine.h"

namespace suture::python_generator {

// Returns whether this CPython lays out and uses its generator as the functions below expect. Throws PythonError.
bool MatchesCpython();

// These do what `random()`, `getrandbits(k)` and `_randbelow(n)` do. Integers are i64, and `k` is less than 64.
bool DrawUnit(const Subroutine& self, const SubroutineOperand* operands);
bool DrawBits(const Subroutine& self, const SubroutineOperand* operands);
bool DrawBelow(const Subroutine& self, const SubroutineOperand* operands);

}  // namespace suture::python_generator
