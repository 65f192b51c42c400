#include "passes/graph/boxes.h"

#include <algorithm>
#include <utility>

#include "ir/symbolic/interval.h"

namespace suture {
namespace {

constexpr size_t kMostSymbolicAxes = 4;

}  // namespace

IndexMap Box::map() const {
  IndexMap map = IdentityMap(static_cast<int>(start.size()));
  for (size_t axis = 0; axis < start.size(); ++axis) map[axis].offset = start[axis];
  return map;
}

Box Box::Moved(const Shape& from, const Shape& to) const {
  Box moved = *this;
  for (size_t axis = 0; axis < start.size(); ++axis) moved.start[axis] = start[axis] + from[axis] - to[axis];
  return moved;
}

BoxAnalysis::BoxAnalysis(const Graph& graph) : hints_(graph.symbol_hints), ranges_(graph.symbol_ranges) {
  ranges_.resize(hints_.size());
}

bool BoxAnalysis::IsAtMost(const SymInt& a, const SymInt& b) const { return IntervalOf(b - a, ranges_).low >= 0; }

bool BoxAnalysis::IsWithin(const Box& box, const Shape& whole) const {
  return std::ranges::all_of(AllAxes(static_cast<int>(whole.size())), [&](int axis) {
    return IsAtMost(0, box.start[axis]) && IsAtMost(box.start[axis] + box.extents[axis], whole[axis]);
  });
}

bool BoxAnalysis::MayOverlap(const Box& box, const Shape& whole) const {
  return std::ranges::none_of(AllAxes(static_cast<int>(whole.size())), [&](int axis) {
    return IsAtMost(whole[axis], box.start[axis]) || IsAtMost(box.start[axis] + box.extents[axis], 0);
  });
}

Axes BoxAnalysis::MemoryOrder(const Node& alloc) const {
  Axes order = AllAxes(alloc.rank());
  std::ranges::sort(order, {}, [&](int axis) { return std::pair(-Hint(alloc.index[0].strides[axis]), axis); });
  return order;
}

std::optional<Box> BoxAnalysis::BoxOf(const Node& access, const Node& alloc) const {
  const Strides& strides = alloc.index[0].strides;
  const Affine& address = access.index[0];
  const auto are_positive = [&](absl::Span<const SymInt> sizes) {
    return std::ranges::all_of(sizes, [&](const SymInt& size) { return Hint(size) > 0 && IsAtMost(1, size); });
  };
  if (access.rank() != alloc.rank() || !are_positive(access.shape) || !are_positive(alloc.shape) ||
      !are_positive(strides) || Normalize({strides, address.offset}, access.shape) != address ||
      Normalize({DenseStrides(alloc.shape, MemoryOrder(alloc)), 0}, alloc.shape) !=
          Normalize(alloc.index[0], alloc.shape))
    return std::nullopt;

  // Along each axis, the box is at a constant distance from either the start or the end. The hints give that distance,
  // and each combination of ends is tried.
  Shape from_start;
  Axes symbolic;
  for (int axis : AllAxes(alloc.rank())) {
    from_start.push_back(Hint(address.offset) / Hint(strides[axis]) % Hint(alloc.shape[axis]));
    if (!(alloc.shape[axis] - access.shape[axis]).is_constant()) symbolic.push_back(axis);
  }
  for (size_t from_end = 0; from_end < size_t{1} << std::min(symbolic.size(), kMostSymbolicAxes); ++from_end) {
    Box box{from_start, access.shape};
    for (size_t i = 0; from_end >> i != 0; ++i) {
      const SymInt room = alloc.shape[symbolic[i]] - access.shape[symbolic[i]];
      if ((from_end >> i & 1) != 0) box.start[symbolic[i]] = from_start[symbolic[i]] + room - Hint(room);
    }
    if (Compose(Affine{strides, 0}, box.map(), alloc.rank()).offset == address.offset && IsWithin(box, alloc.shape))
      return box;
  }
  return std::nullopt;
}

}  // namespace suture
