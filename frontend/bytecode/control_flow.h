// Analyses the control flow of decoded bytecode: its loops, its exception handlers and the liveness of its locals.
#pragma once

#include <optional>
#include <vector>

#include "frontend/bytecode/code.h"

namespace suture {

// Fills in `is_target`, `loop` and `loop_end`, after giving each `while` a single header.
void MarkLoops(Code& code);

// Returns whether the loop with this header is a `for`, rather than a `while`.
bool IsFor(const Code& code, int header);

// Returns the instructions at which the loop with this header has ended and its iterator is gone, apart from those on
// the way to a `return` or a handler. Returns nullopt unless CPython's code has room for a jump of two units at each.
std::optional<std::vector<int>> PatchableExits(const Code& code, int header);

// Returns whether instruction `pc` leads to a `raise` with no jump in between.
bool LeadsToRaise(const Code& code, int pc);

// Returns the global names that the `except` clauses around instruction `pc` test an exception against. Returns nullopt
// if an exception that matches none of them would run other code on its way out, as in `finally` or `with`.
std::optional<std::vector<PyObject*>> NamesCaughtAround(const Code& code, int pc);

// Returns whether an `except` or `finally` clause covers instruction `pc`. A `with` block does not count.
bool IsInsideTry(const Code& code, int pc);

// Returns whether `name` occurs as a word in `text`. Both are strings.
bool Mentions(PyObject* text, PyObject* name);

// Returns whether the code object names one of the ways to reach another function's frame.
bool InspectsFrames(PyObject* code);

// Returns whether the instruction is a call, after which CPython may let another thread run.
bool IsCall(const CodeInstruction& instruction);
// Returns the last write to an object that follows `pc` with no call or jump in between, or -1. CPython lets no other
// thread run on the way there.
int EndOfUpdate(const Code& code, int pc);

// Returns, for each local, whether it is live before instruction `pc`.
const std::vector<bool>& LiveLocals(const Code& code, int pc);
// Returns the locals that every iteration of the loop at `header` assigns. Returns none if an iteration can leave the
// loop early, by a jump, a `return` or an exception that the function catches.
std::vector<size_t> LocalsOfEveryTurn(const Code& code, int header);
// Returns instruction `pc` and all that are reachable from it, in no particular order.
std::vector<const CodeInstruction*> InstructionsFrom(const Code& code, int pc);

}  // namespace suture
