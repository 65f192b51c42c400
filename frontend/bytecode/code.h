// suture's own instruction set, which is the same for every version of CPython.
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
  kCopy,             // Pushes the arg-th value from the top, which is the first.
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

struct Span {
  int line = 0;
  int end_line = 0;
  int column = -1;
  int end_column = -1;
};

struct CodeInstruction {
  Opcode opcode;
  Operation operation = Operation::kAdd;
  int arg = 0;
  int handler = -1;  // Into Code::handlers.
  Span span;
  int unit = 0;            // The position in the bytecode, in code units.
  bool is_target = false;  // Of a jump.
  int loop = -1;           // The header of the innermost loop that it is in, or whose first test it is part of.
  int loop_end = -1;       // For a header, the last jump back to it.

  bool is_jump() const { return opcode >= Opcode::kJump && opcode <= Opcode::kJumpIfExhausted; }
  // Whether it passes an exception on after code that CPython has added, such as the call of `__exit__`.
  bool is_cleanup() const { return opcode == Opcode::kReraise && arg != 0; }
  // Whether `arg` is the position of an instruction.
  bool has_target() const { return is_jump() || (opcode == Opcode::kYield && arg >= 0); }
};

struct Handler {
  int target;
  int depth;    // Of the stack, before the exception is pushed.
  bool padded;  // CPython pushes the position of the error first. We push null.
};

enum class CodeKind : uint8_t { kFunction, kGenerator, kCoroutine };

struct Code {
  Ref object;  // Null for the code that calls a compiled callable.
  CodeKind kind = CodeKind::kFunction;
  bool is_hidden = false;   // Of suture itself: in no traceback or report.
  bool is_library = false;  // Of the standard library or an installed package.
  std::string why_unknown;  // If not empty, only CPython can run it.

  std::vector<CodeInstruction> instructions;
  std::vector<Handler> handlers;
  std::vector<Ref> constants;
  std::vector<Ref> local_names;  // Parameters first; cells and free variables are locals too.
  std::vector<bool> is_cell;

  // This holds an entry for each instruction, and is filled on first use.
  mutable std::vector<std::vector<bool>> live_locals;

  PyCodeObject* code() const { return reinterpret_cast<PyCodeObject*>(object.get()); }
  int local_count() const { return static_cast<int>(local_names.size()); }
};

// A code object has one decoded form for as long as anybody holds that. Frames and sites only borrow it from the
// Profile of the site that has traced it.
std::shared_ptr<const Code> Decode(PyObject* code);

// Whether the code object is part of the standard library or of an installed package other than suture.
bool IsOfLibrary(PyObject* code);
// Whether the code object is one of suture's own routines, whose frames the program must not see.
bool IsHidden(PyObject* code);

// Hidden code that calls the first value on its stack with the others, the last of them by `keywords` unless null.
const Code& CodeOfCall(int argument_count, PyObject* keywords);

// The local that holds `__class__` for `super()`, or -1.
int ClassCellOf(const Code& code);

// Whether there is a decoder for the running CPython.
bool HasDecoder();

// What `next` gives in place of raising StopIteration.
PyObject* Exhausted();

}  // namespace suture
