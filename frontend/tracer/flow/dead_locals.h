// Unbinds dead locals, which are those that a function will not read again.
//
// They are unbound where paths meet, so that a temporary needs no phi at a loop's header. But a callee can read its
// caller's frame. So if a region ends before its function does, it is traced again with those locals *kept*.
#pragma once

#include <vector>

#include "frontend/guards/guard_recorder.h"
#include "frontend/tracer/state/trace.h"

namespace suture {

void UnbindDeadLocals(Trace& trace, Frame<Object*>& frame);

// Returns the kept array locals that each turn overwrites unread. The trace must be at the loop's header. Storing them
// in every turn would undo their fusion, and only the last turn's values can be seen.
std::vector<size_t> TemporariesOfLoop(Trace& trace);

// Marks as kept the dead locals that a callee might read after the trace has stopped. Returns true if there are new
// ones, in which case the region must be traced again. With `is_side_exit`, the loops around the stop are native.
bool KeepLocalsForCallees(Trace& trace, bool is_side_exit = false);

// Returns the profile's keys for the dead locals of the trace's frames that are still not kept.
std::vector<Profile::DeadLocals::key_type> UnboundLocals(Trace& trace);

}  // namespace suture
