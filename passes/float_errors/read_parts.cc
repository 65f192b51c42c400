#include "passes/float_errors/read_parts.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace suture {
namespace {

constexpr size_t kMostParts = 16;  // Each new part is compared with all the others.

Box AllOf(const Shape& shape) { return {Shape(shape.size(), 0), shape}; }

// Maps `part` of a view to its source. Returns nullopt if those elements form no box, as with a step or a diagonal.
std::optional<Box> InSourceOf(const Node& view, const Box& part) {
  Box box;
  std::vector<bool> is_used(view.rank());
  for (const Affine& index : view.index) {
    SymInt& start = box.start.emplace_back(index.offset);
    SymInt& extent = box.extents.emplace_back(1);
    bool moves = false;
    for (int axis : AllAxes(view.rank())) {
      const SymInt& step = index.strides[axis];
      if (step == 0) continue;
      if ((step != 1 && step != -1) || std::exchange(moves, true) || is_used[axis]) return std::nullopt;
      is_used[axis] = true;
      extent = part.extents[axis];
      start = step == 1 ? start + part.start[axis] : start - part.start[axis] - extent + 1;
    }
  }
  return box;
}

}  // namespace

void ReadParts::PassOn(NodeId user, bool is_user_whole, NodeId arg) {
  const Node& node = graph_[user];
  if (graph_[arg].rank() == 0 || (node.op != Op::kView && !IsElementwise(node.op))) return;
  for (const Box& part : is_user_whole ? std::vector{AllOf(node.shape)} : std::vector(parts_[user])) {
    if (std::optional<Box> box = node.op == Op::kView ? InSourceOf(node, part) : part) Add(arg, *std::move(box));
  }
}

void ReadParts::Add(NodeId id, Box box) {
  std::vector<Box>& parts = parts_[id];
  for (auto part = parts.begin(); part != parts.end();) {
    std::optional<Box> both = UnionOf(*part, box);
    if (!both) both = UnionOf(box, *part);
    if (!both) {
      ++part;
      continue;
    }
    box = *std::move(both);
    parts.erase(part);
    part = parts.begin();
  }
  if (parts.size() < kMostParts) parts.push_back(std::move(box));
}

// Returns nullopt unless the boxes differ along at most one axis, on which `b` continues `a`.
std::optional<Box> ReadParts::UnionOf(const Box& a, const Box& b) const {
  Box both = a;
  bool differs = false;
  for (int axis : AllAxes(static_cast<int>(a.start.size()))) {
    if (a.start[axis] == b.start[axis] && a.extents[axis] == b.extents[axis]) continue;
    const SymInt end_of_a = a.start[axis] + a.extents[axis];
    const SymInt end_of_b = b.start[axis] + b.extents[axis];
    if (std::exchange(differs, true) || !boxes_.IsAtMost(a.start[axis], b.start[axis]) ||
        !boxes_.IsAtMost(b.start[axis], end_of_a) || !boxes_.IsAtMost(end_of_a, end_of_b))
      return std::nullopt;
    both.extents[axis] = end_of_b - a.start[axis];
  }
  return both;
}

bool ReadParts::CoverAllOf(NodeId id) const {
  const auto parts = parts_.find(id);
  return parts != parts_.end() && std::ranges::count(parts->second, graph_[id].shape, &Box::extents) != 0;
}

std::optional<std::vector<Box>> ReadParts::BorderAround(const Box& part, const Shape& whole) const {
  std::vector<Box> border;

  for (int axis : AllAxes(static_cast<int>(whole.size()))) {
    const SymInt end = part.start[axis] + part.extents[axis];
    for (const auto& [start, width] : {std::pair(SymInt(0), part.start[axis]), std::pair(end, whole[axis] - end)}) {
      if (!width.is_constant() || width.constant() < 0 || !boxes_.IsAtMost(width, whole[axis])) return std::nullopt;
      if (width == 0) continue;
      Box& side = border.emplace_back(AllOf(whole));
      side.start[axis] = start;
      side.extents[axis] = width;
    }
  }
  return border;
}

std::vector<Box> ReadParts::RestOf(NodeId id) const {
  const auto size = [&](const std::vector<Box>& rest) {
    int64_t total = 0;
    for (const Box& box : rest) total += boxes_.Hint(ElementCount(box.extents));
    return total;
  };
  std::vector<Box> best = {AllOf(graph_[id].shape)};
  const auto parts = parts_.find(id);
  for (const Box& part : parts != parts_.end() ? absl::MakeConstSpan(parts->second) : absl::Span<const Box>()) {
    std::optional<std::vector<Box>> border = BorderAround(part, graph_[id].shape);
    if (border && size(*border) < size(best)) best = *std::move(border);
  }
  return best;
}

}  // namespace suture
