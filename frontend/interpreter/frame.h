#pragma once

#include "absl/container/inlined_vector.h"
#include "frontend/bytecode/code.h"

namespace suture {

// One activation of a function, on real or traced values.
template <typename V>
struct Frame {
  const Code* code = nullptr;
  int pc = 0;  // A caller's stays at the instruction that made the call.
  V function{};
  absl::InlinedVector<V, 16> slots;  // The locals, then the stack.

  const CodeInstruction& instruction() const { return code->instructions[pc]; }
};

}  // namespace suture
