// Routes gradients through the views that leave a region.
//
// Autograd has a node for each view, whereas a graph knows only storages. Hooks and `autograd.grad` can see those
// nodes, so each gradient must pass through the same views as in eager.
#pragma once

#include <vector>

#include "frontend/guards/guard_program.h"
#include "frontend/tracer/state/trace.h"

namespace suture {

// A TrackedView pairs a view that needs a gradient with the step of the exit that makes it from the owner of its
// storage.
struct TrackedView {
  Object* object;
  ProgramStep step;
};

// A ViewRoute is a view that the gradients of some of the region's own work must pass through.
struct ViewRoute {
  const Storage* storage;
  Register view;
  int parent;                   // This is the route of the view that it was taken from, or -1 for the storage's owner.
  std::vector<NodeId> readers;  // These nodes read the storage through it, and through no later route.
};

struct ViewLinks {
  std::vector<ProgramStep> steps;  // Each step takes its view from the nearest ancestor that leaves the region too.
  std::vector<ViewRoute> routes;   // Each comes after its parent.
  Objects bypassed;                // Their gradients could not be eager's, so PyTorch must make these views.
};

ViewLinks LinkViews(Trace& trace, std::vector<TrackedView> views);

// Adds an alias to the inputs of `graph` for each route (see `passes/autodiff/differentiation.h`), and sends the
// gradients of the route's readers there. The result gives the new id of each node.
std::vector<NodeId> AddAliases(Graph& graph, absl::Span<const ViewRoute> routes);

}  // namespace suture
