#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

// The break for a fork that may not be taken, with where the data that it depends on was computed.
Break BreakOnData(Trace& trace, const Fork& fork);

}  // namespace suture
