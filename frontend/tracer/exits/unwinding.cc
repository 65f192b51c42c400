#include "frontend/tracer/exits/unwinding.h"

#include <algorithm>

#include "frontend/bytecode/control_flow.h"
#include "frontend/tracer/state/trace.h"

namespace suture {
namespace {

const Handler* HandlerOf(const TracedFrame& frame) {
  const int handler = frame.instruction().handler;
  return handler >= 0 && !frame.code->is_hidden ? &frame.code->handlers[handler] : nullptr;
}

// Clears the slots that are dead if the frame goes on at instruction `pc` with `depth` values on its stack.
void KeepWhatIsRead(TracedFrame& frame, int pc, int depth) {
  const int locals = frame.code->local_count();
  for (int slot = 0; slot < std::ssize(frame.slots); ++slot) {
    const bool is_read =
        slot < locals ? LiveLocals(*frame.code, pc)[slot] || frame.code->is_cell[slot] : slot < locals + depth;
    if (!is_read) frame.slots[slot] = nullptr;
  }
}

}  // namespace

// Following each handler's own handler leads outwards, since its code lies in the enclosing block, or in one that
// CPython adds to clean up after it.
HandledBlocks BlocksAround(const Trace& trace) {
  HandledBlocks blocks;
  for (const TracedFrame& frame : trace.frames) {
    const Code& code = *frame.code;
    const auto outer = std::ssize(blocks);
    int at = code.is_hidden ? -1 : frame.instruction().handler;
    for (size_t depth = 0; at >= 0 && depth < code.handlers.size(); ++depth) {
      const CodeInstruction& handler = code.instructions[code.handlers[at].target];
      blocks.insert(blocks.begin() + outer, {&handler, !code.is_library && !code.handlers[at].padded});
      at = handler.handler;
    }
  }
  return blocks;
}

HandledBlocks OwnTriesIn(HandledBlocks blocks) {
  std::erase_if(blocks, [](const HandledBlock& block) { return !block.is_own_try; });
  return blocks;
}

// The innermost handler may swallow the exception, and then the callers go on as usual.
std::vector<TracedFrame> FramesToUnwind(const Trace& trace) {
  std::vector<TracedFrame> frames = trace.frames;
  while (frames.back().code->is_hidden && frames.size() > 1) frames.pop_back();
  bool may_go_on = false;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    if (may_go_on) {
      KeepWhatIsRead(*frame, frame->pc, static_cast<int>(frame->slots.size()) - frame->code->local_count());
    } else if (const Handler* handler = HandlerOf(*frame)) {
      KeepWhatIsRead(*frame, handler->target, handler->depth);
      may_go_on = true;
    } else {
      std::ranges::fill(frame->slots, nullptr);
    }
  }
  return frames;
}

}  // namespace suture
