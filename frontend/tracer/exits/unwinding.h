// Finds what the `try` and `with` blocks around the current step would see if an exception were raised there.
#pragma once

#include <vector>

#include "frontend/bytecode/code.h"

namespace suture {

class Trace;
struct TracedFrame;

struct HandledBlock {
  const CodeInstruction* handler;
  bool is_own_try;  // The block is a `try` of the program's own, and not a `with` or a library's.

  bool operator==(const HandledBlock&) const = default;
};
// HandledBlocks lists the `try` and `with` blocks around a step of the program, from the outermost to the
// innermost.
using HandledBlocks = std::vector<HandledBlock>;
HandledBlocks BlocksAround(const Trace& trace);
HandledBlocks OwnTriesIn(HandledBlocks blocks);

// Returns the frames, with nulls in the slots that are dead after such an exception.
std::vector<TracedFrame> FramesToUnwind(const Trace& trace);

// Returns whether a `try` or `with` outside the prelude encloses the current step.
inline bool IsUnderHandler(const Trace& trace) { return !BlocksAround(trace).empty(); }

}  // namespace suture
