// Defines the activation record that the evaluator works on.
#pragma once

#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "frontend/bytecode/code.h"
#include "frontend/reports/breaks.h"

namespace suture {

// A Frame is one activation of a function, on real or traced values.
template <typename V>
struct Frame {
  const Code* code = nullptr;
  int pc = 0;  // In a caller, this stays at the instruction that made the call.
  V function{};
  absl::InlinedVector<V, 16> slots;  // The locals come first, and then the stack.
  bool is_new = false;               // The frame began inside the region that has just exited.

  const CodeInstruction& instruction() const { return code->instructions[pc]; }
};

using RealFrame = Frame<Ref>;

// Returns the source locations of the frames, leaving out hidden ones.
template <typename F>
std::vector<Location> StackOf(absl::Span<const F> frames) {
  std::vector<Location> stack;
  for (const F& frame : frames) {
    if (frame.code->is_hidden) continue;
    const SourceSpan& span = frame.instruction().span;
    const PyCodeObject* code = frame.code->code();
    stack.push_back({ToUtf8(code->co_filename), span.line, span.column, ToUtf8(code->co_name), span.end_line,
                     span.end_column, frame.code->object});
  }
  return stack;
}

}  // namespace suture
