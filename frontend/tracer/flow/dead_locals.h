// The locals that a function will not read again.
//
// Where paths meet they are unbound, so that a temporary need not be carried round a loop. But a callee can read its
// caller's frame. So if a region ends before its function does, it is traced again with those locals kept.
#pragma once

#include <vector>

#include "frontend/guards/guard_recorder.h"
#include "frontend/tracer/state/trace.h"

namespace suture {

void UnbindDeadLocals(Trace& trace, Frame<Object*>& frame);

// Call at the header of a loop. This gives the kept arrays that each turn replaces unread. To store those in every turn
// would undo their fusion, and only the last turn's can be seen.
std::vector<size_t> TemporariesOfLoop(Trace& trace);

// Call where a trace has stopped. True if it has unbound a local that the next trace will keep.
bool KeepLocalsForCallees(Trace& trace);

// This gives the entries of the profile for the locals of the trace's frames that are still not kept.
std::vector<Profile::DeadLocals::key_type> UnboundLocals(Trace& trace);

}  // namespace suture
