// What the `except`, `finally` and `with` blocks around the current step would see of an exception that is raised
// there.
#pragma once

#include <vector>

#include "frontend/tracer/trace.h"

namespace suture {

// This gives the innermost handler of each of the program's frames that has one, from the outermost frame on.
std::vector<const Handler*> HandlersAround(const Trace& trace);

// This gives the frames with nulls in the slots that nothing could read after such an exception.
std::vector<TracedFrame> FramesToUnwind(const Trace& trace);

}  // namespace suture
