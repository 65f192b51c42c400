#include "frontend/tracer/gradients.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "frontend/ops/torch/torch.h"
#include "passes/autodiff/differentiation.h"
#include "passes/rewrite.h"

namespace suture {
namespace {

void TakeRoutes(Trace& trace, absl::Span<const ViewRoute> routes, TracedRegion& region) {
  const ArrayBuilder& arrays = trace.arrays();
  std::vector<const Storage*> slots(arrays.inputs().begin(), arrays.inputs().end());
  slots.insert(slots.end(), arrays.outputs().begin(), arrays.outputs().end());
  std::vector<ProgramStep>& exit = trace.recorder().program().exit;
  for (const ViewRoute& route : routes) {
    const auto slot = std::ranges::find(slots, route.storage);
    if (slot == slots.end()) continue;
    const auto step = std::ranges::find(exit, route.view, &ProgramStep::target);
    region.routes.push_back({static_cast<int>(slot - slots.begin()), std::move(*step)});
    exit.erase(step);
  }
}

}  // namespace

void Differentiate(Trace& trace, absl::Span<const ViewRoute> routes, TracedRegion& region) {
  GradientRequest request;
  for (const Storage* storage : trace.arrays().inputs()) {
    const bool is_tensor = HolderOf(*storage) == Holder::kTorch;
    request.inputs.push_back({storage->is_tracked, is_tensor, is_tensor && storage->feeds_gradient});
  }
  for (const Storage* storage : trace.arrays().outputs()) {
    const std::optional<Value>& history = storage->contents ? storage->contents : storage->memory;
    request.outputs.push_back({storage->is_tracked && history ? history->id() : -1,
                               HolderOf(*storage) == Holder::kTorch && storage->feeds_gradient});
  }
  if (std::ranges::all_of(request.outputs, [](const auto& output) { return output.history < 0; })) {
    if (DropMarkers(region.graph)) RemoveDeadNodes(region.graph);
    return;
  }
  TakeRoutes(trace, routes, region);
  region.gradients = std::make_shared<const Differentiation>(std::move(region.graph), request);
  const Graph& forward = region.graph = region.gradients->forward();
  for (NodeId id : absl::MakeConstSpan(forward.outputs).subspan(region.outputs.size())) {
    region.outputs.push_back({trace.recorder().NewRegister(),
                              {.dtype = forward[id].dtype,
                               .shape = forward[id].shape,
                               .address = forward[id].index[0],
                               .maker = torch::MakerFor(trace, Holder::kTorch)}});
  }
}

}  // namespace suture
