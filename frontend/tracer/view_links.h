// Autograd has a node for each view, where a graph knows only storages. This puts the views that leave a region on the
// paths that their gradients take in eager, which hooks and `autograd.grad` can see.
#pragma once

#include <vector>

#include "frontend/guards/program.h"
#include "frontend/tracer/trace.h"

namespace suture {

// A view that needs a gradient, and the step of the exit that makes it from the owner of its storage.
struct TrackedView {
  Object* object;
  ProgramStep step;
};

// A view through which the region has made all its uses of a storage.
struct ViewRoute {
  const Storage* storage;
  Register view;
};

struct ViewLinks {
  std::vector<ProgramStep> steps;  // Each takes its view from the nearest that it descends from.
  std::vector<ViewRoute> routes;
  Objects bypassed;  // Not all their gradients will pass through these.
};

ViewLinks LinkViews(Trace& trace, std::vector<TrackedView> views);

}  // namespace suture
