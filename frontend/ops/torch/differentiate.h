// Prepares a finished region for autograd.
#pragma once

#include "frontend/tracer/tracer.h"

namespace suture::torch {

// If any output of the finished graph needs a gradient, Differentiate replaces the region's graph by a forward graph
// with extra outputs for the saved values, and sets `region.gradients`, from which backward graphs are built later.
// Either way the graph is left with no gradient markers.
void Differentiate(Trace& trace, absl::Span<const ViewRoute> routes, TracedRegion& region);

}  // namespace suture::torch
