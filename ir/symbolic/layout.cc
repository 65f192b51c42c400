#include "ir/symbolic/layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace suture {

std::string Affine::ToString(SymbolNames names) const {
  std::string text;
  const auto append = [&](const std::string& term) {
    const bool negative = term[0] == '-';
    text += text.empty() ? term : absl::StrCat(negative ? " - " : " + ", term.substr(negative ? 1 : 0));
  };
  for (int axis = 0; axis < rank(); ++axis) {
    const SymInt& stride = strides[axis];
    if (stride == 0) continue;
    std::string factor = stride.ToString(names);
    if (stride.terms().size() + (stride.constant() != 0 ? 1 : 0) > 1) factor = absl::StrCat("(", factor, ")");
    factor = stride == 1 ? "" : stride == -1 ? "-" : factor + "*";
    append(absl::StrCat(factor, "i", axis));
  }
  if (offset != 0 || text.empty()) append(offset.ToString(names));
  return text;
}

SymInt ElementCount(const Shape& shape) {
  SymInt count = 1;
  for (const SymInt& extent : shape) count = count * extent;
  return count;
}

std::string ToString(const Shape& shape, SymbolNames names) {
  const auto format = [&](std::string* out, const SymInt& extent) { *out += extent.ToString(names); };
  return absl::StrCat("[", absl::StrJoin(shape, ", ", format), "]");
}

Axes AllAxes(int rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Shape WithoutAxes(const Shape& shape, const Axes& axes) {
  Shape kept;
  for (int axis : AllAxes(static_cast<int>(shape.size()))) {
    if (std::ranges::count(axes, axis) == 0) kept.push_back(shape[axis]);
  }
  return kept;
}

Strides DenseStrides(const Shape& shape, const Axes& order) {
  Strides strides(shape.size());
  SymInt stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    if (shape[*axis] != 0) stride = stride * shape[*axis];
  }
  return strides;
}

Strides RowMajorStrides(const Shape& shape) { return DenseStrides(shape, AllAxes(static_cast<int>(shape.size()))); }

Affine AlongAxis(int axis, int rank) {
  Affine index{Strides(rank), 0};
  if (axis >= 0) index.strides[axis] = 1;
  return index;
}

IndexMap MapAxes(const Axes& axes, int rank) {
  IndexMap map;
  for (int axis : axes) map.push_back(AlongAxis(axis, rank));
  return map;
}

IndexMap IdentityMap(int rank) { return MapAxes(AllAxes(rank), rank); }

IndexMap BroadcastMap(const Shape& source, int rank) {
  Axes axes;
  int axis = rank - static_cast<int>(source.size());
  for (const SymInt& extent : source) {
    axes.push_back(extent == 1 ? -1 : axis);
    ++axis;
  }
  return MapAxes(axes, rank);
}

Affine Compose(const Affine& outer, const IndexMap& map, int rank) {
  Affine result{Strides(rank), outer.offset};
  for (int source = 0; source < outer.rank(); ++source) {
    const SymInt& stride = outer.strides[source];
    if (stride == 0) continue;
    result.offset = result.offset + stride * map[source].offset;
    for (int axis = 0; axis < rank; ++axis) {
      if (map[source].strides[axis] != 0)
        result.strides[axis] = result.strides[axis] + stride * map[source].strides[axis];
    }
  }
  return result;
}

IndexMap Compose(const IndexMap& outer, const IndexMap& map, int rank) {
  IndexMap result;
  for (const Affine& index : outer) result.push_back(Compose(index, map, rank));
  return result;
}

Affine Normalize(Affine index, const Shape& shape) {
  for (int axis = 0; axis < index.rank(); ++axis) {
    if (shape[axis] == 1) index.strides[axis] = 0;
  }
  return index;
}

bool IsIdentity(const IndexMap& map, const Shape& source, const Shape& view) {
  if (source != view) return false;
  const int rank = static_cast<int>(view.size());
  return std::ranges::all_of(
      AllAxes(rank), [&](int axis) { return Normalize(map[axis], view) == Normalize(AlongAxis(axis, rank), view); });
}

std::optional<IndexMap> InverseOf(const IndexMap& map, const Shape& source, const Shape& view) {
  Axes inverse(view.size(), -1);
  for (int axis = 0; axis < std::ssize(source); ++axis) {
    if (source[axis] == 1) continue;
    const int own = static_cast<int>(std::ranges::find(map[axis].strides, 1) - map[axis].strides.begin());
    if (own == std::ssize(view) || map[axis] != AlongAxis(own, map[axis].rank()) || view[own] != source[axis] ||
        std::exchange(inverse[own], axis) >= 0)
      return std::nullopt;
  }
  for (size_t own = 0; own < view.size(); ++own) {
    if (inverse[own] < 0 && view[own] != 1) return std::nullopt;
  }
  return MapAxes(inverse, static_cast<int>(source.size()));
}

}  // namespace suture
