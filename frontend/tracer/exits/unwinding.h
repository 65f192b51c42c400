// What the `try` and `with` blocks around the current step would see of an exception that is raised there.
#pragma once

#include <vector>

#include "frontend/bytecode/code.h"

namespace suture {

class Trace;
struct TracedFrame;

struct HandledBlock {
  const CodeInstruction* handler;
  bool is_own_try;  // It is no `with`, and no library's.

  bool operator==(const HandledBlock&) const = default;
};
// A `Blocks` lists the `try` and `with` blocks around a step of the program, from the outermost to the innermost.
using Blocks = std::vector<HandledBlock>;
Blocks BlocksAround(const Trace& trace);

// This gives the frames with nulls in the slots that nothing could read after such an exception.
std::vector<TracedFrame> FramesToUnwind(const Trace& trace);

// Whether a `try` or a `with` of the program's lies around the current step.
inline bool IsUnderHandler(const Trace& trace) { return !BlocksAround(trace).empty(); }

}  // namespace suture
