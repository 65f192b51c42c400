#include "frontend/tracer/view_links.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "frontend/guards/recorder.h"
#include "frontend/ops/views.h"

namespace suture {
namespace {

Object* ParentOf(Object* tensor) { return tensor->As<ArrayValue>()->parent; }

int AncestorCount(Object* tensor) {
  int count = 0;
  while ((tensor = ParentOf(tensor)) != nullptr) ++count;
  return count;
}

}  // namespace

ViewLinks LinkViews(Trace& trace, std::vector<TrackedView> views) {
  absl::flat_hash_map<Object*, Register> leaving;
  for (const TrackedView& view : views) leaving[view.object] = view.step.target;
  const auto nearest_leaving = [&](Object* tensor) {
    while (tensor != nullptr && !leaving.contains(tensor)) tensor = ParentOf(tensor);
    return tensor;
  };
  absl::flat_hash_map<const Storage*, absl::flat_hash_set<Object*>> gateways;  // Null stands for any other way.
  for (const auto& [storage, users] : trace.gradient_users) {
    for (Object* user : users) gateways[storage].insert(nearest_leaving(user));
  }

  ViewLinks links;
  std::ranges::sort(views, {},
                    [](const TrackedView& view) { return std::pair(AncestorCount(view.object), view.step.target); });
  for (auto& [object, step] : views) {
    const Array& array = object->As<ArrayValue>()->array;
    Object* ancestor = nearest_leaving(ParentOf(object));
    if (ancestor != nullptr) {
      step.operands = {leaving[ancestor]};
      trace.recorder().program().arrays[step.detail].address.offset =
          array.address.offset - ancestor->As<ArrayValue>()->array.address.offset;
    }
    if (const auto& used = gateways[array.storage]; used.contains(object)) {
      const bool is_route = used.size() == 1 && ancestor == nullptr && !MayOverlapItself(trace.shapes(), array);
      if (is_route) links.routes.push_back({array.storage, step.target});
      // A second derivative starts again from the region's inputs.
      if (!is_route || array.storage->is_outside()) links.bypassed.push_back(object);
    }
    links.steps.push_back(std::move(step));
  }
  return links;
}

}  // namespace suture
