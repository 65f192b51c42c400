// Traces generators and coroutines by inlining their frames.
#pragma once

#include <string_view>

#include "frontend/interpreter/bytecode_evaluator.h"
#include "frontend/tracer/state/trace.h"

namespace suture {

// Runs a new generator up to its next `yield`. `how` is kNext or kSend, and decides the form of the result.
Object* Resume(Trace& trace, Object* generator, Object* sent, Operation how);
// Returns what the caller of a frame receives, once that frame has been popped.
Object* LeaveFrame(Trace& trace, TracedFrame frame, FrameExit how, Object* value);
// Returns whether the object is a generator that would run code if it were dropped.
bool NeedsClosing(Trace& trace, Object& object);
// Returns an iterator of a builtin type, as a call of this generator function of the prelude would emulate it.
Object* NewEmulation(Trace& trace, PyTypeObject* type, std::string_view routine, const Objects& arguments);

}  // namespace suture
