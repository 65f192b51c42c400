// Defines suture's own instruction set, which is the same for every version of CPython.
//
// A frame has locals and, above them, a stack. A slot may be null: an unbound local, or padding that keeps the stack
// as deep as CPython's. Each instruction is atomic, and a frame can be resumed before any of them. A jump backwards
// closes a loop.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "frontend/bytecode/operation.h"
#include "frontend/python/ref.h"

namespace suture {

enum class Opcode : uint8_t {
  kConstant,         // Pushes constants[arg].
  kNull,             //
  kFunction,         // Pushes the frame's function.
  kLoad,             // Pushes local `arg`, or raises if it is unbound.
  kLoadOrNull,       //
  kStore,            // Pops into local `arg`.
  kCopy,             // Pushes the arg-th value from the top, counting the top as 1.
  kSwap,             // Swaps the top with the arg-th.
  kPop,              //
  kSpread,           // Replaces a tuple by its `arg` items, the first on top.
  kJump,             //
  kJumpIfTrue,       // Pops a bool.
  kJumpIfFalse,      //
  kJumpIfExhausted,  // If the top is Exhausted(), pops it and the iterator below, and jumps.
  kApply,            // Replaces `arg` operands by the result of `operation`.
  kSwapHandled,      // Exchanges the top with the exception being handled, or None.
  kReraise,          // Pops an exception and unwinds, adding nothing to its traceback for this frame.
  kReturn,           //
  kStartGenerator,   // Returns a generator that holds this frame. Resuming pushes the value sent.
  kYield,            // In `yield from` and `await`, `arg` is where to go on with [receiver, result]; else -1.
};

struct SourceSpan {
  int line = 0;
  int end_line = 0;
  int column = -1;
  int end_column = -1;
};

struct CodeInstruction {
  Opcode opcode;
  Operation operation = Operation::kAdd;
  int arg = 0;
  int handler = -1;  // This indexes Code::handlers, or is -1.
  SourceSpan span;
  int unit = 0;            // This is the position in CPython's bytecode, in code units.
  bool is_target = false;  // This says whether any jump leads here.
  // This is the header of the innermost loop that holds the instruction, or whose first test it is part of.
  int loop = -1;
  int loop_end = -1;  // In a loop's header, this is the last jump back to it.

  bool is_jump() const { return opcode >= Opcode::kJump && opcode <= Opcode::kJumpIfExhausted; }
  // Returns whether this re-raises an exception after code that CPython has added, such as the call of `__exit__`.
  bool is_cleanup() const { return opcode == Opcode::kReraise && arg != 0; }
  // Returns whether `arg` is the position of an instruction.
  bool has_target() const { return is_jump() || (opcode == Opcode::kYield && arg >= 0); }
};

struct Handler {
  int target;
  int depth;    // The stack is cut to this depth before the exception is pushed.
  bool padded;  // If set, CPython first pushes the position of the error, and we push null in its place.
};

enum class CodeKind : uint8_t { kFunction, kGenerator, kCoroutine };

struct Code {
  Ref object;  // It is null for the code that calls a compiled callable.
  CodeKind kind = CodeKind::kFunction;
  bool is_hidden = false;   // Hidden code is suture's own, and appears in no traceback or report.
  bool is_library = false;  // Library code belongs to the standard library or an installed package.
  std::string why_unknown;  // If this is not empty, it says why only CPython can run the code.

  std::vector<CodeInstruction> instructions;
  std::vector<Handler> handlers;
  std::vector<Ref> constants;
  std::vector<Ref> local_names;  // Parameters come first. Cells and free variables are locals too.
  std::vector<bool> is_cell;

  // This holds an entry for each instruction, and is filled on first use.
  mutable std::vector<std::vector<bool>> live_locals;

  PyCodeObject* code() const { return reinterpret_cast<PyCodeObject*>(object.get()); }
  int local_count() const { return static_cast<int>(local_names.size()); }
};

// Decodes a code object. All callers share one result for as long as any of them holds it. Frames and sites only borrow
// it, from the Profile of the site that has traced it.
std::shared_ptr<const Code> Decode(PyObject* code);

// Returns whether the code object is part of the standard library or of an installed package other than suture.
bool IsOfLibrary(PyObject* code);
// Returns whether the code object is one of suture's own routines, whose frames the program must not see.
bool IsHidden(PyObject* code);

// Returns hidden code that calls the first value on its stack with the others. `keywords`, unless it is null, is a
// tuple that names the last arguments.
const Code& CodeOfCall(int argument_count, PyObject* keywords);

// Returns the local that holds `__class__` for `super()`, or -1.
int ClassCellOf(const Code& code);

// Returns whether there is a decoder for the running CPython.
bool HasDecoder();

// Returns the sentinel that the operation `next` gives instead of raising StopIteration.
PyObject* Exhausted();

}  // namespace suture
