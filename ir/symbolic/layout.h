// Shapes, and the index arithmetic that places their elements in memory or in another array.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ir/symbolic/sym_int.h"

namespace suture {

using Shape = absl::InlinedVector<SymInt, 4>;
using Strides = absl::InlinedVector<SymInt, 4>;  // In elements.
using Axes = absl::InlinedVector<int, 4>;

// `offset + strides[0] * i0 + strides[1] * i1 + ...`
struct Affine {
  Strides strides;
  SymInt offset;

  int rank() const { return static_cast<int>(strides.size()); }
  std::string ToString(SymbolNames names = {}) const;

  bool operator==(const Affine&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const Affine& affine) {
    return H::combine(std::move(state), affine.strides, affine.offset);
  }
};

// For each axis of a source, its index in terms of the indices of a view. Slices, transposes, broadcasts, diagonals
// and reshapes that only split axes are all of this form.
using IndexMap = std::vector<Affine>;

SymInt ElementCount(const Shape& shape);
std::string ToString(const Shape& shape, SymbolNames names = {});
Axes AllAxes(int rank);
Shape WithoutAxes(const Shape& shape, const Axes& axes);

// Strides without gaps. `order` lists the axes from the slowest to the fastest.
Strides DenseStrides(const Shape& shape, const Axes& order);
Strides RowMajorStrides(const Shape& shape);

// The index along `axis` of a view with `rank` axes.
Affine AlongAxis(int axis, int rank);
// Source axis `k` follows axis `axes[k]` of the view, or stays at 0 if that is negative.
IndexMap MapAxes(const Axes& axes, int rank);
IndexMap IdentityMap(int rank);
// Aligns trailing axes, and repeats those of extent 1.
IndexMap BroadcastMap(const Shape& source, int rank);

// Rewrites `outer`, a function of a source's indices, as a function of the `rank` indices of a view of it.
Affine Compose(const Affine& outer, const IndexMap& map, int rank);
IndexMap Compose(const IndexMap& outer, const IndexMap& map, int rank);

// Zeroes the strides of axes of extent 1, so that equal accesses compare equal.
Affine Normalize(Affine index, const Shape& shape);
bool IsIdentity(const IndexMap& map, const Shape& source, const Shape& view);
// If `map` only reorders axes, or adds and drops those of extent 1: the source as a view of the view.
std::optional<IndexMap> InverseOf(const IndexMap& map, const Shape& source, const Shape& view);

}  // namespace suture
