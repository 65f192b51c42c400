#include "frontend/ops/torch/differentiate.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "frontend/ops/torch/torch.h"
#include "passes/autodiff/differentiation.h"
#include "passes/graph/rewrite.h"

namespace suture::torch {
namespace {

void Renumber(GradientRequest& request, const std::vector<NodeId>& new_ids) {
  const auto renumber = [&](NodeId& id) { id = id >= 0 ? new_ids[id] : id; };
  for (GradientRequest::Input& input : request.inputs) std::ranges::for_each(input.savers, renumber);
  for (GradientRequest::Output& output : request.outputs) {
    renumber(output.history);
    std::ranges::for_each(output.savers, renumber);
  }
}

// The aliases of the routes are the first hidden ports, which follow the outputs.
void TakeRoutes(Trace& trace, absl::Span<const ViewRoute> routes, TracedRegion& region) {
  const ArrayBuilder& arrays = trace.arrays();
  std::vector<const Storage*> ports(arrays.inputs().begin(), arrays.inputs().end());
  ports.insert(ports.end(), arrays.outputs().begin(), arrays.outputs().end());
  std::vector<ProgramStep>& exit = trace.recorder().program().exit;
  for (const ViewRoute& route : routes) {
    const auto port = route.parent >= 0 ? std::ssize(arrays.inputs()) + std::ssize(region.outputs) + route.parent
                                        : std::ranges::find(ports, route.storage) - ports.begin();
    const auto step = std::ranges::find(exit, route.view, &ProgramStep::target);
    region.routes.push_back({static_cast<int>(port), std::move(*step)});
    exit.erase(step);
  }
}

}  // namespace

void Differentiate(Trace& trace, absl::Span<const ViewRoute> routes, TracedRegion& region) {
  const auto savers_of = [&](const Storage* storage) {
    return ArrayKindOf(*storage) == ArrayKind::kTensor ? GradientFactsOf(trace, *storage).savers
                                                       : std::vector<NodeId>();
  };
  GradientRequest request;
  for (const Storage* storage : trace.arrays().outputs()) {
    const std::optional<Value>& history = storage->contents ? storage->contents : storage->memory;
    request.outputs.push_back({storage->is_tracked && history ? history->id() : -1, savers_of(storage)});
  }
  if (std::ranges::all_of(request.outputs, [](const auto& output) { return output.history < 0; })) {
    if (DropMarkers(region.graph)) RemoveDeadNodes(region.graph);
    return;
  }
  for (const Storage* storage : trace.arrays().inputs())
    request.inputs.push_back({storage->is_tracked, savers_of(storage)});
  Renumber(request, AddAliases(region.graph, routes));
  region.gradients = std::make_shared<const Differentiation>(std::move(region.graph), request);
  const Graph& forward = region.graph = region.gradients->forward();
  for (NodeId id : absl::MakeConstSpan(forward.outputs).subspan(region.outputs.size())) {
    region.outputs.push_back({trace.recorder().NewRegister(),
                              {.dtype = forward[id].dtype,
                               .shape = forward[id].shape,
                               .address = forward[id].index[0],
                               .maker = MakerFor(trace, ArrayKind::kTensor)}});
  }
  TakeRoutes(trace, routes, region);
}

}  // namespace suture::torch
