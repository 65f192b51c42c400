// Defines shapes, and the affine maps that place an array's elements in memory or in another array.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ir/symbolic/sym_int.h"

namespace suture {

using Shape = absl::InlinedVector<SymInt, 4>;
using Strides = absl::InlinedVector<SymInt, 4>;  // Strides count elements, not bytes.
using Axes = absl::InlinedVector<int, 4>;

// This is the function `offset + strides[0] * i0 + strides[1] * i1 + ...` of the indices of an array.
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

// An index map has one entry for each axis of a source, which gives the index along that axis as an affine function of
// a view's indices. It can express slices, transposes, broadcasts, diagonals, and reshapes that only split axes.
using IndexMap = std::vector<Affine>;

SymInt ElementCount(const Shape& shape);
std::string ToString(const Shape& shape, SymbolNames names = {});
Axes AllAxes(int rank);
Shape WithoutAxes(const Shape& shape, const Axes& axes);

// Returns strides that leave no gaps. `order` lists the axes from the slowest to the fastest.
Strides DenseStrides(const Shape& shape, const Axes& order);
Strides RowMajorStrides(const Shape& shape);

// Returns the function that picks index `axis` out of `rank` indices, or the constant 0 if `axis` is negative.
Affine AlongAxis(int axis, int rank);
// Source axis `k` follows axis `axes[k]` of the view, or stays at 0 if that is negative.
IndexMap MapAxes(const Axes& axes, int rank);
IndexMap IdentityMap(int rank);
// Broadcasts as NumPy does: it aligns the trailing axes, and repeats those of extent 1.
IndexMap BroadcastMap(const Shape& source, int rank);

// Rewrites `outer`, a function of a source's indices, as a function of the `rank` indices of a view of it.
Affine Compose(const Affine& outer, const IndexMap& map, int rank);
IndexMap Compose(const IndexMap& outer, const IndexMap& map, int rank);

// Zeroes the strides of axes of extent 1, so that equal accesses compare equal.
Affine Normalize(Affine index, const Shape& shape);
bool IsIdentity(const IndexMap& map, const Shape& source, const Shape& view);
// Inverts a map that only permutes axes, or adds and drops axes of extent 1. Returns nullopt for any other.
std::optional<IndexMap> InverseOf(const IndexMap& map, const Shape& source, const Shape& view);

}  // namespace suture
