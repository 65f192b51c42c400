#pragma once

#include "frontend/tracer/tracer.h"

namespace suture {

// If any output of the finished graph needs a gradient, splits that into a forward graph, with more outputs for what it
// saves, and the makings of backward ones. Either way the region's graph is left with no markers.
void Differentiate(Trace& trace, absl::Span<const ViewRoute> routes, TracedRegion& region);

}  // namespace suture
