#include "ir/arrays/same_value.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace suture {
namespace {

// A reading is a set of elements of a storage, as they were at node `time`.
struct Reading {
  NodeId storage;
  Affine address;
  NodeId time;
};

class Comparison {
 public:
  explicit Comparison(const Graph& graph) : graph_(graph) {}

  bool Same(NodeId a, NodeId b) {
    // Any difference ends the whole comparison, so a pair that has been seen is equal.
    if (a == b || !seen_.emplace(a, b).second) return true;
    const Node& x = graph_[a];
    const Node& y = graph_[b];
    if (x.dtype != y.dtype || x.shape != y.shape) return false;
    const std::optional<Reading> first = AsReading(a);
    const std::optional<Reading> second = AsReading(b);
    if (first && second) {
      return first->storage == second->storage &&
             Normalize(first->address, x.shape) == Normalize(second->address, x.shape) &&
             !MayChange(first->storage, std::min(first->time, second->time), std::max(first->time, second->time));
    }
    return std::tie(x.op, x.index, x.axes, x.constant) == std::tie(y.op, y.index, y.axes, y.constant) &&
           std::ranges::equal(x.args, y.args, [&](NodeId i, NodeId j) { return Same(i, j); });
  }

 private:
  std::optional<Reading> AsReading(NodeId id) const {
    const Node& node = graph_[id];
    if (node.op == Op::kInput) return Reading{id, node.index[0], 0};
    if (node.op == Op::kLoad) return Reading{node.args[0], node.index[0], id};
    std::optional<Reading> source = node.op == Op::kView ? AsReading(node.args[0]) : std::nullopt;
    if (source) source->address = Compose(source->address, node.index, node.rank());
    return source;
  }

  bool MayChange(NodeId storage, NodeId from, NodeId to) const {
    const auto overlaps = [&](NodeId other) {
      return other == storage ||
             (graph_.inputs_may_alias && graph_[storage].op == Op::kInput && graph_[other].op == Op::kInput);
    };
    absl::flat_hash_set<int> open_loops;  // The rest of an unfinished loop may write anything.
    for (NodeId id = from; id < to; ++id) {
      const Node& node = graph_[id];
      if (node.op == Op::kStore && overlaps(node.args[0])) return true;
      if ((node.op == Op::kSwap || node.op == Op::kCall) && std::ranges::any_of(node.args, overlaps)) return true;
      if (node.op == Op::kLoop) open_loops.insert(node.number);
      if (node.op == Op::kJump) open_loops.erase(node.number);
    }
    return !open_loops.empty();
  }

  const Graph& graph_;
  absl::flat_hash_set<std::pair<NodeId, NodeId>> seen_;
};

}  // namespace

bool IsSameValue(Value earlier, Value later) {
  return Comparison(earlier.builder().graph()).Same(earlier.id(), later.id());
}

}  // namespace suture
