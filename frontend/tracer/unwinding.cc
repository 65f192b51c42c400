#include "frontend/tracer/unwinding.h"

#include <algorithm>

#include "frontend/bytecode/control_flow.h"

namespace suture {
namespace {

const Handler* HandlerOf(const TracedFrame& frame) {
  const int handler = frame.instruction().handler;
  return handler >= 0 && !frame.code->is_hidden ? &frame.code->handlers[handler] : nullptr;
}

// The frame will go on at instruction `pc`, with so many values on its stack.
void KeepWhatIsRead(TracedFrame& frame, int pc, int depth) {
  const int locals = frame.code->local_count();
  for (int slot = 0; slot < std::ssize(frame.slots); ++slot) {
    const bool is_read =
        slot < locals ? LiveLocals(*frame.code, pc)[slot] || frame.code->is_cell[slot] : slot < locals + depth;
    if (!is_read) frame.slots[slot] = nullptr;
  }
}

}  // namespace

std::vector<const Handler*> HandlersAround(const Trace& trace) {
  std::vector<const Handler*> handlers;
  for (const TracedFrame& frame : trace.frames) {
    if (const Handler* handler = HandlerOf(frame)) handlers.push_back(handler);
  }
  return handlers;
}

// The innermost handler may swallow the exception, and then the callers go on as usual.
std::vector<TracedFrame> FramesToUnwind(const Trace& trace) {
  std::vector<TracedFrame> frames = trace.frames;
  while (frames.back().code->is_hidden && frames.size() > 1) frames.pop_back();
  bool may_go_on = false;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    if (may_go_on) {
      KeepWhatIsRead(*frame, frame->pc, static_cast<int>(frame->slots.size()));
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
