// What the jumps of a function say about its loops and locals.
#pragma once

#include <optional>
#include <vector>

#include "frontend/bytecode/code.h"

namespace suture {

// Fills in `is_target`, `loop` and `loop_end`.
void MarkLoops(Code& code);

// Else the loop with this header is a `while`.
bool IsFor(const Code& code, int header);

// Whether instruction `pc` leads straight to a `raise`.
bool LeadsToRaise(const Code& code, int pc);

// The global names that the `except` clauses around instruction `pc` test an exception against. Nothing if one that
// matches none would run any other code on its way out, as it would in `finally` or `with`.
std::optional<std::vector<PyObject*>> NamesCaughtAround(const Code& code, int pc);

// Whether an `except` or `finally` clause lies around instruction `pc`. A `with` block does not count.
bool IsInsideTry(const Code& code, int pc);

// Whether `name` occurs as a word in `text`. Both are strings.
bool Mentions(PyObject* text, PyObject* name);

// Whether the code object names one of the ways to reach another function's frame.
bool InspectsFrames(PyObject* code);

// This says whether the instruction is a call, after which CPython may let another thread run.
bool IsCall(const CodeInstruction& instruction);
// This gives the last write to an object that follows from `pc` on with no call or jump between, or else -1. CPython
// lets no other thread run on the way there.
int EndOfUpdate(const Code& code, int pc);

// For each local, whether its value before instruction `pc` may yet be read.
const std::vector<bool>& LiveLocals(const Code& code, int pc);
// This gives the locals that each turn of the loop at `header` assigns. It gives none if a turn can leave the loop, by
// a jump, a `return` or an exception that the function catches.
std::vector<size_t> LocalsOfEveryTurn(const Code& code, int header);
// This gives instruction `pc` and all that can follow it, in no particular order.
std::vector<const CodeInstruction*> InstructionsFrom(const Code& code, int pc);

}  // namespace suture
