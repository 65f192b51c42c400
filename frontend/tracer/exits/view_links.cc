#include "frontend/tracer/exits/view_links.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "frontend/guards/guard_recorder.h"
#include "ir/arrays/views.h"
#include "passes/autodiff/footprint.h"

namespace suture {
namespace {

Object* ParentOf(Object* tensor) { return tensor->As<ArrayValue>()->parent; }

int AncestorCount(Object* tensor) {
  int count = 0;
  while ((tensor = ParentOf(tensor)) != nullptr) ++count;
  return count;
}

const Array& ArrayOf(Object* tensor) { return tensor->As<ArrayValue>()->array; }

// Returns the node whose value is the whole of a storage, or -1.
NodeId WholeOf(const Storage& storage) {
  const std::optional<Value>& whole = storage.is_outside() ? storage.memory : storage.contents;
  return whole ? whole->id() : -1;
}

// Returns the elements of the storage's present contents that a node reads, if it reads any.
std::optional<Footprint> ReadBy(const Graph& graph, NodeId id, const Storage& storage) {
  const Node& node = graph[id];
  const NodeId memory = storage.memory ? storage.memory->id() : -1;
  const Affine whole{storage.strides, 0};
  if (node.op == Op::kLoad) {
    const auto overwrites = [&](const Node& later) { return later.op == Op::kStore && later.args[0] == memory; };
    const bool is_present =
        node.args[0] == memory &&
        (storage.is_outside() || std::none_of(graph.nodes.begin() + id, graph.nodes.end(), overwrites));
    return is_present ? std::optional(Footprint{node.shape, node.index[0]}) : std::nullopt;
  }
  const bool may_pass_gradient = node.op == Op::kStore ? node.args[0] != memory : !IsEffect(node.op);
  if (!may_pass_gradient || std::ranges::count(node.args, WholeOf(storage)) == 0) return std::nullopt;
  return node.op == Op::kView ? Footprint{node.shape, Compose(whole, node.index, node.rank())}
                              : Footprint{storage.shape, whole};
}

class Linker {
 public:
  Linker(Trace& trace, absl::Span<const TrackedView> views) : trace_(trace) {
    absl::flat_hash_set<const Storage*> storages;
    for (const TrackedView& view : views) leaving_[view.object] = view.step.target;
    for (const TrackedView& view : views) {
      if (const Storage* storage = ArrayOf(view.object).storage; storages.insert(storage).second) {
        for (const GradientUse& use : GradientFactsOf(trace, *storage).uses) FindReaders(*storage, use);
      }
    }
  }

  // A view must be added after its ancestors.
  void Add(Object* view, ProgramStep step) {
    if (Object* ancestor = NearestLeaving(ParentOf(view))) {
      step.operands = {leaving_[ancestor]};
      trace_.recorder().program().arrays[step.detail].address.offset =
          ArrayOf(view).address.offset - ArrayOf(ancestor).address.offset;
      if (Repeats(ancestor)) links_.bypassed.push_back(view);
    }
    if (readers_.contains(view) && Repeats(view)) links_.bypassed.push_back(view);
    if (readers_.contains(view)) RouteOf(view);
    links_.steps.push_back(std::move(step));
  }

  ViewLinks Finish() { return std::move(links_); }

 private:
  // If a view overlaps itself, the storage's gradient does not tell how to divide it among the view's elements.
  bool Repeats(Object* view) { return MayOverlapItself(trace_.shapes(), ArrayOf(view)); }

  Object* NearestLeaving(Object* tensor) const {
    while (tensor != nullptr && !leaving_.contains(tensor)) tensor = ParentOf(tensor);
    return tensor;
  }

  // Finds the view through which each node of a call reads the storage. If several operands lie in the storage, the
  // elements that the node reads tell which.
  void FindReaders(const Storage& storage, const GradientUse& use) {
    for (NodeId id = use.first_node; id < use.end_node; ++id) {
      const std::optional<Footprint> read = ReadBy(trace_.builder().graph(), id, storage);
      absl::flat_hash_set<Object*> views;  // Null stands for the owner.
      for (Object* operand : use.operands) {
        if (read && !AreApart(*read, {ArrayOf(operand).shape, ArrayOf(operand).address}, trace_.shapes().hints()))
          views.insert(NearestLeaving(operand));
      }
      for (Object* view : views) {
        if (view != nullptr) {
          if (views.size() == 1) {
            readers_[view].push_back(id);
          } else {
            links_.bypassed.push_back(view);
          }
        }
      }
    }
  }

  int RouteOf(Object* view) {
    if (view == nullptr) return -1;
    if (const auto known = routes_.find(view); known != routes_.end()) return known->second;
    const int parent = RouteOf(NearestLeaving(ParentOf(view)));
    links_.routes.push_back({ArrayOf(view).storage, leaving_[view], parent, readers_[view]});
    return routes_[view] = static_cast<int>(links_.routes.size()) - 1;
  }

  Trace& trace_;
  absl::flat_hash_map<Object*, Register> leaving_;
  absl::flat_hash_map<Object*, std::vector<NodeId>> readers_;
  absl::flat_hash_map<Object*, int> routes_;
  ViewLinks links_;
};

}  // namespace

ViewLinks LinkViews(Trace& trace, std::vector<TrackedView> views) {
  std::ranges::sort(views, {},
                    [](const TrackedView& view) { return std::pair(AncestorCount(view.object), view.step.target); });
  Linker linker(trace, views);
  for (auto& [object, step] : views) linker.Add(object, std::move(step));
  return linker.Finish();
}

// A Builder would merge the equal nodes of different operators, so this adds the nodes itself.
std::vector<NodeId> AddAliases(Graph& graph, absl::Span<const ViewRoute> routes) {
  std::vector<Node> old_nodes = std::exchange(graph.nodes, {});
  const auto add = [&](Node node) {
    graph.nodes.push_back(std::move(node));
    return graph.size() - 1;
  };
  const auto derive = [&](NodeId value, NodeId surrogate) {
    const Node& like = graph[value];
    return add({.op = Op::kDerive,
                .dtype = like.dtype,
                .shape = like.shape,
                .args = {value, surrogate},
                .position = like.position});
  };
  std::vector<std::vector<NodeId>> aliases_read(old_nodes.size());  // The id of an alias is the number of its route.
  for (const ViewRoute& route : routes) {
    const Storage& storage = *route.storage;
    const NodeId alias =
        add({.op = Op::kInput, .dtype = storage.dtype, .shape = storage.shape, .index = {{storage.strides}}});
    for (NodeId reader : route.readers) aliases_read[reader].push_back(alias);
  }

  std::vector<NodeId> new_ids;
  for (Node& node : old_nodes) {
    const std::vector<NodeId>& aliases = aliases_read[new_ids.size()];
    for (NodeId& arg : node.args) arg = new_ids[arg];
    if (!aliases.empty() && (node.op == Op::kView || node.op == Op::kLoad)) {
      const NodeId value = add(node);
      node.args[0] = aliases[0];
      new_ids.push_back(derive(value, add(std::move(node))));
      continue;
    }
    for (NodeId alias : aliases) {
      const NodeId whole = new_ids[WholeOf(*routes[alias].storage)];
      std::ranges::replace(node.args, whole, derive(whole, alias));
    }
    new_ids.push_back(add(std::move(node)));
  }
  for (NodeId& id : graph.inputs) id = new_ids[id];
  for (NodeId& id : graph.outputs) id = new_ids[id];
  for (NodeId alias = 0; alias < std::ssize(routes); ++alias) {
    graph.inputs.push_back(alias);
    graph.input_names.push_back(absl::StrCat("alias", alias));
  }
  return new_ids;
}

}  // namespace suture
