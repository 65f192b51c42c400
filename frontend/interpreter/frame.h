#pragma once

#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "frontend/bytecode/code.h"
#include "frontend/reports/breaks.h"

namespace suture {

// One activation of a function, on real or traced values.
template <typename V>
struct Frame {
  const Code* code = nullptr;
  int pc = 0;  // A caller's stays at the instruction that made the call.
  V function{};
  absl::InlinedVector<V, 16> slots;  // The locals, then the stack.
  bool is_new = false;               // The region that has left this frame to the interpreter has also made the call.

  const CodeInstruction& instruction() const { return code->instructions[pc]; }
};

using RealFrame = Frame<Ref>;

// The user's frames among `frames`.
template <typename F>
std::vector<Location> StackOf(absl::Span<const F> frames) {
  std::vector<Location> stack;
  for (const F& frame : frames) {
    if (frame.code->is_hidden) continue;
    const Span& span = frame.instruction().span;
    const PyCodeObject* code = frame.code->code();
    stack.push_back({ToUtf8(code->co_filename), span.line, span.column, ToUtf8(code->co_name), span.end_line,
                     span.end_column, frame.code->object});
  }
  return stack;
}

}  // namespace suture
