#include "ir/arrays/views.h"

#include <algorithm>
#include <compare>
#include <utility>
#include <vector>

namespace suture {
namespace {

bool Contains(const Axes& axes, int axis) { return std::ranges::count(axes, axis) != 0; }

Axes LongAxes(const Shape& shape) {
  Axes axes;
  for (int axis : AllAxes(Rank(shape))) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

int64_t Typical(const ShapeEnv& shapes, const SymInt& size) { return size.Evaluate(shapes.hints()); }

// Both sizes must be positive. One is often a multiple of the other, and then no guard is needed.
bool IsLess(ShapeEnv& shapes, const SymInt& a, const SymInt& b) {
  if (const SymInt::Division times = b.DivideTerms(a); times.rest == 0)
    return shapes.DecideOr(times.quotient > 1, true);
  if (const SymInt::Division times = a.DivideTerms(b); times.rest == 0) return false;
  return shapes.DecideOr(a < b, Typical(shapes, a) < Typical(shapes, b));
}

// Compares two counts of elements by their hints if both are backed, and otherwise as if every size were large.
std::strong_ordering CompareCounts(ShapeEnv& shapes, const SymInt& a, const SymInt& b) {
  if (a != b && !(shapes.IsBacked(a) && shapes.IsBacked(b))) {
    if (b.DivideTerms(a).rest == 0) return std::strong_ordering::less;
    if (a.DivideTerms(b).rest == 0) return std::strong_ordering::greater;
  }
  return Typical(shapes, a) <=> Typical(shapes, b);
}

// A group pairs axes of the old shape with the axes of the new shape that span the same elements.
struct AxisGroup {
  Axes from;
  Axes to;
};

// Returns the smallest groups, leaving out axes of extent 1. Both shapes must have elements.
std::vector<AxisGroup> GroupAxes(ShapeEnv& shapes, const Shape& from, const Shape& to) {
  const Axes old_axes = LongAxes(from);
  const Axes new_axes = LongAxes(to);
  std::vector<AxisGroup> groups;
  auto next_old = old_axes.begin();
  auto next_new = new_axes.begin();
  while (next_old != old_axes.end()) {
    AxisGroup& group = groups.emplace_back();
    SymInt old_count = 1;
    SymInt new_count = 1;
    do {
      const bool take_old = next_new == new_axes.end() ||
                            (next_old != old_axes.end() && CompareCounts(shapes, old_count, new_count) <= 0);
      if (take_old) {
        group.from.push_back(*next_old);
        old_count = old_count * from[*next_old++];
      } else {
        group.to.push_back(*next_new);
        new_count = new_count * to[*next_new++];
      }
    } while (CompareCounts(shapes, old_count, new_count) != 0 &&
             (next_old != old_axes.end() || next_new != new_axes.end()));
    // Typical values can mislead, so each group is checked. The last is implied by the total, which the caller checked.
    const bool is_last = next_old == old_axes.end() && next_new == new_axes.end();
    if (!is_last || shapes.IsBacked(old_count - new_count)) shapes.Expect(Equal(old_count, new_count));
  }
  return groups;
}

// Gives `axes` row-major strides, of which the last is `unit`.
void Spread(const Axes& axes, const Shape& shape, SymInt unit, Strides& strides) {
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    strides[*axis] = unit;
    unit = unit * shape[*axis];
  }
}

// Different strides rule out a view only if the extents are at least 2, so extents that are known only at run time get
// a check for that.
bool StridesAgree(ShapeEnv& shapes, const SymInt& a, const SymInt& b, const Shape& shape) {
  if (shapes.DecideOr(Equal(a, b), false)) return true;
  for (const SymInt& extent : shape) {
    if (!shapes.IsBacked(extent) && !shapes.Expect(extent >= 2)) throw DataDependent{Equal(extent, 0)};
  }
  return shapes.Decide(Equal(a, b));
}

// Guards that no prefix of the new axes ends where old axis `group.from[boundary]` starts. With other sizes one might,
// and a reshape that needs a copy now would then be a view. A reshape that is a view now always stays one.
void GuardNoBoundary(ShapeEnv& shapes, const AxisGroup& group, size_t boundary, const Shape& from, const Shape& to) {
  SymInt old_count = 1;
  for (size_t i = 0; i < boundary; ++i) old_count = old_count * from[group.from[i]];
  SymInt new_count = 1;
  for (int axis : group.to) {
    new_count = new_count * to[axis];
    shapes.Decide(Equal(old_count, new_count));
  }
}

}  // namespace

SymInt Smaller(ShapeEnv& shapes, const SymInt& a, const SymInt& b) {
  const std::optional<bool> is_first = shapes.TryDecide(a <= b);
  return is_first ? (*is_first ? a : b) : shapes.Prove(b <= a) ? b : Min(a, b);
}

bool SameShape(ShapeEnv& shapes, const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b, [&](const SymInt& x, const SymInt& y) { return shapes.Expect(Equal(x, y)); });
}

std::optional<Shape> BroadcastShapes(ShapeEnv& shapes, const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return BroadcastShapes(shapes, b, a);
  Shape shape = a;
  auto extent = shape.end() - Rank(b);
  for (const SymInt& other : b) {
    if (*extent != 1 && other != 1 && !shapes.Expect(Equal(*extent, other))) return std::nullopt;
    if (*extent == 1 || (other != 1 && (other.is_constant() || !shapes.IsBacked(*extent)))) *extent = other;
    ++extent;
  }
  return shape;
}

bool BroadcastsTo(ShapeEnv& shapes, const Shape& source, const Shape& target) {
  const auto fits = [&](const SymInt& from, const SymInt& to) { return from == 1 || shapes.Expect(Equal(from, to)); };
  return source.size() <= target.size() && std::equal(source.rbegin(), source.rend(), target.rbegin(), fits);
}

Array Broadcast(const Array& array, const Shape& shape) {
  return array.View(shape, BroadcastMap(array.shape, Rank(shape)));
}

Progression ResolveRange(ShapeEnv& shapes, const SymInt& start, const SymInt& stop, const SymInt& step) {
  const bool ascends = shapes.Decide(step > 0);
  const SymInt distance = ascends ? stop - start : start - stop;
  const std::optional<bool> is_empty = shapes.TryDecide(distance <= 0);
  if (is_empty == true) return {0, 0, step};
  // A step of one keeps the elements next to each other, which is worth knowing.
  const SymInt length = shapes.SpecializeZeroOrOne(ascends ? step : -step);
  const SymInt count = CeilDiv(is_empty || shapes.Prove(distance >= 0) ? distance : Max(distance, 0), length);
  return {start, shapes.SpecializeZeroOrOne(count), ascends ? length : -length};
}

Progression ResolveSlice(ShapeEnv& shapes, const SymInt& extent, const std::optional<SymInt>& start,
                         const std::optional<SymInt>& stop, const SymInt& step) {
  const bool ascends = shapes.Decide(step > 0);
  const SymInt lowest = ascends ? 0 : -1;
  const SymInt highest = extent + lowest;
  const auto clamp = [&](const std::optional<SymInt>& bound, const SymInt& otherwise) -> SymInt {
    if (!bound) return otherwise;
    const std::optional<bool> counts_from_start = shapes.TryDecide(*bound >= 0);
    if (counts_from_start == true) return Smaller(shapes, *bound, highest);
    if (counts_from_start == false) return -Smaller(shapes, -*bound - extent, -lowest);
    const SymInt is_negative = -Max(Min(*bound, 0), -1);
    return Max(Min(*bound + is_negative * extent, highest), lowest);
  };
  const SymInt first = clamp(start, ascends ? lowest : highest);
  return ResolveRange(shapes, first, clamp(stop, ascends ? highest : lowest), step);
}

std::optional<SymInt> ResolveIndex(ShapeEnv& shapes, const SymInt& extent, const SymInt& index) {
  if (shapes.Decide(index >= 0)) return shapes.Decide(index < extent) ? std::optional(index) : std::nullopt;
  return shapes.Decide(index + extent >= 0) ? std::optional(index + extent) : std::nullopt;
}

Array Slice(const Array& array, int axis, const Progression& indices) {
  Shape shape = array.shape;
  shape[axis] = indices.count;
  IndexMap map = IdentityMap(array.rank());
  if (indices.count != 0) map[axis].offset = indices.start;
  if (indices.count != 0 && indices.count != 1) map[axis].strides[axis] = indices.step;
  return array.View(std::move(shape), map);
}

Array Pick(const Array& array, int axis, const SymInt& index) {
  return DropAxes(Slice(array, axis, {index, 1}), {axis});
}

Array Permute(const Array& array, const Axes& axes) {
  Shape shape;
  Axes places(axes.size());
  for (int axis : axes) {
    places[axis] = Rank(shape);
    shape.push_back(array.shape[axis]);
  }
  return array.View(std::move(shape), MapAxes(places, array.rank()));
}

Array InsertAxes(const Array& array, const Axes& axes) {
  const int rank = array.rank() + static_cast<int>(axes.size());
  Shape shape(rank, 1);
  Axes places;
  for (int axis : AllAxes(rank)) {
    if (Contains(axes, axis)) continue;
    shape[axis] = array.shape[places.size()];
    places.push_back(axis);
  }
  return array.View(std::move(shape), MapAxes(places, rank));
}

Array DropAxes(const Array& array, const Axes& axes) {
  Axes places;
  int rank = 0;
  for (int axis : AllAxes(array.rank())) places.push_back(Contains(axes, axis) ? -1 : rank++);
  return array.View(WithoutAxes(array.shape, axes), MapAxes(places, rank));
}

std::optional<Array> SplitAxes(ShapeEnv& shapes, const Array& array, const Shape& shape) {
  IndexMap map = MapAxes(Axes(array.rank(), -1), Rank(shape));
  if (IsEmpty(shape)) return std::nullopt;
  for (const AxisGroup& group : GroupAxes(shapes, array.shape, shape)) {
    if (group.from.size() > 1) return std::nullopt;
    Spread(group.to, shape, 1, map[group.from[0]].strides);
  }
  return array.View(shape, map);
}

std::optional<Array> ReshapeView(ShapeEnv& shapes, const Array& array, const Shape& shape) {
  if (IsEmpty(shape)) return array.Restride(shape, RowMajorStrides(shape));
  if (std::optional<Array> split = SplitAxes(shapes, array, shape)) return split;
  Strides strides(shape.size());
  for (const AxisGroup& group : GroupAxes(shapes, array.shape, shape)) {
    for (size_t i = 1; i < group.from.size(); ++i) {
      const SymInt span = array.strides()[group.from[i]] * array.shape[group.from[i]];
      if (!StridesAgree(shapes, array.strides()[group.from[i - 1]], span, array.shape)) {
        GuardNoBoundary(shapes, group, i, array.shape, shape);
        return std::nullopt;
      }
    }
    Spread(group.to, shape, array.strides()[group.from.back()], strides);
  }
  return array.Restride(shape, std::move(strides));
}

bool IsDense(ShapeEnv& shapes, const Array& array, const Axes& order) {
  const Strides dense = DenseStrides(array.shape, order);
  const auto matches = [&](int axis) {
    return StridesAgree(shapes, array.strides()[axis], dense[axis] * array.pieces(), array.shape);
  };
  return IsEmpty(array.shape) || std::ranges::all_of(LongAxes(array.shape), matches);
}

bool IsShorterStride(ShapeEnv& shapes, const SymInt& a, const SymInt& b) {
  if (IsZeroStride(shapes, b)) return false;
  if (IsZeroStride(shapes, a)) return true;
  const SymInt length = AbsoluteSize(shapes, a);
  return IsLess(shapes, length, AbsoluteSize(shapes, b));
}

Axes AxesByStride(ShapeEnv& shapes, const Shape& shape, const Strides& strides) {
  Axes order = AllAxes(Rank(shape));
  if (IsEmpty(shape)) return order;
  const Axes places = LongAxes(shape);
  for (size_t i = 1; i < places.size(); ++i) {
    for (size_t j = i; j > 0; --j) {
      if (!IsShorterStride(shapes, strides[order[places[j - 1]]], strides[order[places[j]]])) break;
      std::swap(order[places[j - 1]], order[places[j]]);
    }
  }
  return order;
}

bool MayOverlapItself(ShapeEnv& shapes, const Storage& storage) {
  if (!storage.is_outside() || IsEmpty(storage.shape)) return false;
  const Axes order = AxesByStride(shapes, storage.shape, storage.strides);
  SymInt reach = 0;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (storage.shape[*axis] == 1) continue;
    const SymInt stride = AbsoluteSize(shapes, storage.strides[*axis]);
    if (shapes.DecideOr(stride <= reach, false)) return true;
    reach = reach + stride * (storage.shape[*axis] - 1);
  }
  return false;
}

bool MayOverlapItself(ShapeEnv& shapes, const Array& view) {
  return MayOverlapItself(shapes, Storage{.shape = view.shape, .strides = view.strides(), .outside_id = 0});
}

}  // namespace suture
