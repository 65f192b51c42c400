#include "frontend/dispatch/array_updates.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "ir/graph/control_flow.h"

namespace suture {
namespace {

constexpr int64_t kMostElementsUnderGil = 500;  // NumPy gives up the GIL for more.

}  // namespace

ArrayUpdates::ArrayUpdates(const TracedRegion& region, const Graph& graph) {
  // Only ndarrays count, since PyTorch gives up the GIL for every operation.
  absl::flat_hash_set<NodeId> ndarrays;
  for (size_t i = 0; i < region.inputs.size(); ++i) {
    const TracedRegion::Input& input = region.inputs[i];
    if (!input.number && region.program.arrays[input.pattern].array_kind == ArrayKind::kNdarray)
      ndarrays.insert(graph.inputs[i]);
  }
  const BoundSymbols bound(graph.nodes);
  struct Read {
    NodeId input;
    const Node* load;  // It is null if the input is read whole.
  };
  const auto may_replace = [&](const Node& store, const Read& read) {
    if (read.input != store.args[0]) return graph.inputs_may_alias;
    if (read.load == nullptr || read.load->shape != store.shape) return true;
    // A stencil reads its neighbours, at a distance that is the same in every turn.
    const SymInt distance = store.index[0].offset - read.load->index[0].offset;
    return distance == 0 || bound.OccurIn(distance);
  };
  std::vector<Read> reads;
  for (const Node& node : graph.nodes) {
    // CPython also lets other threads run between the turns of a loop.
    if (IsLoopPoll(node)) reads.clear();
    const bool is_store = node.op == Op::kStore;
    for (NodeId arg : absl::MakeConstSpan(node.args).subspan(is_store ? 1 : 0)) {
      if (ndarrays.contains(arg)) reads.push_back({arg, node.op == Op::kLoad ? &node : nullptr});
    }
    if (!is_store || !ndarrays.contains(node.args[0])) continue;
    const SymInt size = bound.OccurIn(node.shape) ? 1 : ElementCount(node.shape);
    if (std::ranges::count(sizes_, size) == 0 &&
        std::ranges::any_of(reads, [&](const Read& read) { return may_replace(node, read); }))
      sizes_.push_back(size);
  }
}

bool ArrayUpdates::NeedGil(SymbolValues symbols) const {
  return std::ranges::any_of(sizes_,
                             [&](const SymInt& size) { return size.Evaluate(symbols) <= kMostElementsUnderGil; });
}

}  // namespace suture
