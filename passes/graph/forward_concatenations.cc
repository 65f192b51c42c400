#include "passes/graph/forward_concatenations.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/graph/boxes.h"
#include "passes/graph/rewrite.h"

namespace suture {
namespace {

// Each part is another kernel to compile, so only large work is split, and only into a few cheap parts.
constexpr int64_t kLeastElements = 1 << 16;
constexpr size_t kMostParts = 9;
constexpr int kMostCost = 96;
// A thin part runs one element at a time, so it must be a small share of the whole.
constexpr int64_t kThin = 16;
constexpr int64_t kLeastExtentWithThinParts = 256;

using Seams = std::vector<std::vector<SymInt>>;  // Each axis has a list of seams, all strictly inside its extent.

void Insert(std::vector<SymInt>& seams, const SymInt& seam) {
  if (std::ranges::count(seams, seam) == 0) seams.push_back(seam);
}

// Returns the parts between the seams, or none if splitting does not pay or if their order depends on the sizes.
std::vector<Box> Parts(const BoxAnalysis& boxes, const Shape& extents, const Seams& seams) {
  std::vector<Box> parts(1);
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    std::vector<SymInt> ends = seams[axis];
    std::ranges::sort(ends, {}, [&](const SymInt& end) { return boxes.Hint(end); });
    ends.push_back(extents[axis]);
    std::vector<Box> longer;
    for (SymInt start; const SymInt& end : ends) {
      const bool is_too_thin = boxes.Hint(end - start) < kThin && boxes.Hint(extents[axis]) < kLeastExtentWithThinParts;
      if (ends.size() > 1 && (is_too_thin || !boxes.IsAtMost(start + 1, end))) return {};
      for (Box part : parts) {
        part.start.push_back(start);
        part.extents.push_back(end - start);
        longer.push_back(std::move(part));
      }
      start = end;
    }
    if ((parts = std::move(longer)).size() > kMostParts) return {};
  }
  return parts;
}

struct Stored {
  Box box;
  NodeId value;
};

// This describes a load from an alloc that has seams, or elementwise work on such loads.
struct Seamed {
  Seams seams;
  int block = 0;
  int cost = 0;
  Axes order;  // This is the order of the alloc's axes in memory.
  // A load reads this box, after these stores.
  Box box;
  std::vector<Stored> stores;
  // A root is where the parts are joined again, since it is an output or has a user that is not elementwise.
  bool is_root = false;
};

class ConcatenationForwarder {
 public:
  explicit ConcatenationForwarder(Graph& graph) : graph_(graph), boxes_(graph), users_(graph.size()) {}

  bool Run() {
    FindUsers();
    FindSeams();
    if (std::ranges::none_of(seamed_, [](const auto& entry) { return entry.second.is_root; })) return false;
    Graph rebuilt = graph_;
    Rewrite(rebuilt, [&](Builder& builder, const Node& node) {
      const Value value = Rebuild(builder, static_cast<NodeId>(new_ids_.size()), node);
      new_ids_.push_back(value.id());
      return value;
    });
    graph_ = std::move(rebuilt);
    RemoveDeadNodes(graph_);
    return true;
  }

 private:
  static constexpr NodeId kOutput = -1;

  void FindUsers() {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      for (NodeId arg : graph_[id].args) users_[arg].push_back(id);
    }
    for (NodeId id : graph_.outputs) users_[id].push_back(kOutput);
  }

  void FindSeams() {
    // This lists the stores to each alloc since the last write that cannot be forwarded.
    absl::flat_hash_map<NodeId, std::vector<Stored>> stores;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      if (node.op == Op::kStore && graph_[node.args[0]].op == Op::kAlloc) {
        const std::optional<Box> box = LargeBoxOf(node);
        std::vector<Stored>& known = stores[node.args[0]];
        if (box && IsCopy(node.args[1]) && known.size() < kMostParts) {
          known.push_back({*box, node.args[1]});
        } else {
          known.clear();
        }
      } else if (IsControl(node.op) || node.op == Op::kSwap || node.op == Op::kCall) {
        stores.clear();
        ++block_;
      } else if (const auto known = node.op == Op::kLoad ? stores.find(node.args[0]) : stores.end();
                 known != stores.end()) {
        NoteLoad(id, known->second);
      } else if (IsElementwise(node.op)) {
        NoteElementwise(id);
      }
    }
  }

  bool IsLarge(const Node& node) const { return boxes_.Hint(ElementCount(node.shape)) >= kLeastElements; }

  std::optional<Box> LargeBoxOf(const Node& access) const {
    const Node& alloc = graph_[access.args[0]];
    return IsLarge(alloc) ? boxes_.BoxOf(access, alloc) : std::nullopt;
  }

  // Returns whether recomputing the value in each reader is as cheap as loading a copy of it.
  bool IsCopy(NodeId id) const {
    const auto is_at_hand = [&](NodeId x) { return !IsElementwise(graph_[x].op); };
    return is_at_hand(id) || (Info(graph_[id].op).cost <= 1 && std::ranges::all_of(graph_[id].args, is_at_hand));
  }

  void NoteLoad(NodeId id, const std::vector<Stored>& stores) {
    const Node& alloc = graph_[graph_[id].args[0]];
    const std::optional<Box> box = LargeBoxOf(graph_[id]);
    if (!box) return;
    Seamed load{Seams(alloc.rank()), block_, 1, boxes_.MemoryOrder(alloc), *box, stores};
    for (const Stored& stored : stores) {
      const Seamed* inner = Find(stored.value);
      for (int axis : AllAxes(alloc.rank())) {
        std::vector<SymInt> ends = inner != nullptr ? inner->seams[axis] : std::vector<SymInt>();
        ends.insert(ends.end(), {0, stored.box.extents[axis]});
        for (const SymInt& end : ends) {
          const SymInt seam = end + stored.box.start[axis] - box->start[axis];
          if (boxes_.Hint(seam) > 0 && boxes_.Hint(box->extents[axis] - seam) > 0) Insert(load.seams[axis], seam);
        }
      }
    }
    if (!stores.empty() && !Parts(boxes_, box->extents, load.seams).empty()) seamed_[id] = std::move(load);
  }

  void NoteElementwise(NodeId id) {
    const Node& node = graph_[id];
    Seamed work{Seams(node.rank()), block_, Info(node.op).cost};
    for (NodeId arg : node.args) {
      const Seamed* operand = Find(arg);
      if (operand == nullptr || operand->is_root) continue;
      for (int axis : AllAxes(node.rank())) {
        for (const SymInt& seam : operand->seams[axis]) Insert(work.seams[axis], seam);
      }
      work.cost += operand->cost;
      work.order = operand->order;
      work.box = operand->box;
    }
    if (work.order.empty() || !IsLarge(node) || work.cost > kMostCost ||
        Parts(boxes_, work.box.extents, work.seams).empty())
      return;
    work.is_root = std::ranges::any_of(users_[id],
                                       [&](NodeId user) { return user == kOutput || !IsElementwise(graph_[user].op); });
    if (!work.is_root || Parts(boxes_, work.box.extents, work.seams).size() > 1) seamed_[id] = std::move(work);
  }

  const Seamed* Find(NodeId id) const {
    const auto found = seamed_.find(id);
    return found != seamed_.end() && found->second.block == block_ ? &found->second : nullptr;
  }

  const Seamed* Root(NodeId id) const {
    const auto found = seamed_.find(id);
    return found != seamed_.end() && found->second.is_root ? &found->second : nullptr;
  }

  bool IsOnlyStored(NodeId id) const {
    return users_[id].size() == 1 && users_[id][0] != kOutput && graph_[users_[id][0]].op == Op::kStore;
  }

  Value Rebuild(Builder& builder, NodeId id, const Node& node) {
    if (const NodeId value = node.op == Op::kStore ? graph_[id].args[1] : id;
        value != id && Root(value) != nullptr && IsOnlyStored(value)) {
      StoreParts({builder, node.args[0]}, node.index[0], value);
      return {builder, builder.graph().size() - 1};
    }
    if (Root(id) == nullptr || IsOnlyStored(id)) return builder.Add(node);
    const bool is_only_output = users_[id] == std::vector{kOutput};
    const Affine dense{DenseStrides(node.shape, is_only_output ? AllAxes(node.rank()) : Root(id)->order), 0};
    const Value memory = builder.Alloc(node.dtype, node.shape, dense.strides);
    StoreParts(memory, dense, id);
    return is_only_output ? memory : Load(memory, node.shape, dense);
  }

  void StoreParts(Value memory, const Affine& address, NodeId root) {
    for (const Box& part : Parts(boxes_, Root(root)->box.extents, Root(root)->seams)) {
      absl::flat_hash_map<NodeId, NodeId> known;
      Store(memory, Compose(address, part.map(), address.rank()), Recompute(memory.builder(), root, part, known));
    }
  }

  Value Recompute(Builder& builder, NodeId id, const Box& part, absl::flat_hash_map<NodeId, NodeId>& known) {
    Node node = graph_[id];
    node.shape = part.extents;
    for (NodeId& arg : node.args) {
      if (!known.contains(arg)) {
        const auto found = seamed_.find(arg);
        const bool is_inside = found != seamed_.end() && !found->second.is_root && IsElementwise(graph_[arg].op);
        const Value value = is_inside ? Recompute(builder, arg, part, known) : Read(builder, arg, part);
        known[arg] = value.id();
      }
      arg = known[arg];
    }
    return builder.Add(std::move(node));
  }

  Value Read(Builder& builder, NodeId id, const Box& part) {
    const Value whole(builder, new_ids_[id]);
    if (whole.rank() == 0) return whole;
    if (const auto found = seamed_.find(id); found != seamed_.end() && graph_[id].op == Op::kLoad) {
      const Seamed& load = found->second;
      for (auto stored = load.stores.rbegin(); stored != load.stores.rend(); ++stored) {
        const Box inner = part.Moved(load.box.start, stored->box.start);
        if (boxes_.IsWithin(inner, stored->box.extents)) return Read(builder, stored->value, inner);
        if (boxes_.MayOverlap(inner, stored->box.extents)) break;
      }
    }
    return View(whole, part.extents, part.map());
  }

  Graph& graph_;
  BoxAnalysis boxes_;
  std::vector<std::vector<NodeId>> users_;
  int block_ = 0;
  absl::flat_hash_map<NodeId, Seamed> seamed_;
  std::vector<NodeId> new_ids_;
};

}  // namespace

bool ForwardConcatenations(Graph& graph) { return ConcatenationForwarder(graph).Run(); }

}  // namespace suture
