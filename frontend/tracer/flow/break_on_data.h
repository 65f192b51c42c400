// Describes the graph break at a branch on data that may not fork.
#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

// Returns the graph break for a fork that is not allowed, with the line that computed the data which it depends on.
Break BreakOnData(Trace& trace, const Fork& fork);

}  // namespace suture
