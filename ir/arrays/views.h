// Implements the arithmetic of strided views that array libraries share: broadcasting, slicing and reshaping.
//
// Nothing here reads or copies an element. Sizes are compared through the ShapeEnv, so every answer is guarded.
// If shapes must agree and a size is known only at run time, they are assumed to agree, and a check takes a side exit
// if they do not. Questions of memory order treat such a size as at least 2, since order is irrelevant otherwise.
#pragma once

#include <optional>

#include "ir/arrays/array.h"

namespace suture {

inline int Rank(const Shape& shape) { return static_cast<int>(shape.size()); }
inline bool IsEmpty(const Shape& shape) { return ElementCount(shape) == 0; }
inline SymInt AbsoluteSize(ShapeEnv& shapes, const SymInt& value) { return shapes.Decide(value >= 0) ? value : -value; }
inline bool IsZeroStride(ShapeEnv& shapes, const SymInt& stride) { return shapes.DecideOr(Equal(stride, 0), false); }
SymInt Smaller(ShapeEnv& shapes, const SymInt& a, const SymInt& b);
// Returns false if `count` is 0. A count that is known only at run time gets a check.
inline bool ExpectNonEmpty(ShapeEnv& shapes, const SymInt& count) {
  return count != 0 && (shapes.IsBacked(count) || shapes.Expect(count > 0));
}
bool SameShape(ShapeEnv& shapes, const Shape& a, const Shape& b);

// Returns the shape that both broadcast to, or nullopt if there is none.
std::optional<Shape> BroadcastShapes(ShapeEnv& shapes, const Shape& a, const Shape& b);
bool BroadcastsTo(ShapeEnv& shapes, const Shape& source, const Shape& target);
Array Broadcast(const Array& array, const Shape& shape);

// A progression is the indices `start + step * i`, for `i` below `count`.
struct Progression {
  SymInt start;
  SymInt count;
  SymInt step = 1;
};

// ResolveRange returns the numbers in Python's `range`, and ResolveSlice the indices that its `slice` selects. `step`
// must not be zero.
Progression ResolveRange(ShapeEnv& shapes, const SymInt& start, const SymInt& stop, const SymInt& step);
Progression ResolveSlice(ShapeEnv& shapes, const SymInt& extent, const std::optional<SymInt>& start,
                         const std::optional<SymInt>& stop, const SymInt& step);
// Counts a negative index from the end. Returns nullopt if the index is out of range.
std::optional<SymInt> ResolveIndex(ShapeEnv& shapes, const SymInt& extent, const SymInt& index);

Array Slice(const Array& array, int axis, const Progression& indices);
// Selects one index along `axis`, and drops that axis.
Array Pick(const Array& array, int axis, const SymInt& index);
// Axis `k` of the view is axis `axes[k]` of the array.
Array Permute(const Array& array, const Axes& axes);
// Inserts axes of extent 1. `axes` are their positions in the result.
Array InsertAxes(const Array& array, const Axes& axes);
// Each of `axes` must have extent 1.
Array DropAxes(const Array& array, const Axes& axes);

// In both reshapes, `shape` must have as many elements as the array, and elements are taken in row-major order.
// Returns a view if the reshape only splits axes, or adds and drops axes of extent 1. Such a view has an index map, so
// it fuses.
std::optional<Array> SplitAxes(ShapeEnv& shapes, const Array& array, const Shape& shape);
// Returns a view for any reshape that strides can express.
std::optional<Array> ReshapeView(ShapeEnv& shapes, const Array& array, const Shape& shape);

// Returns whether the elements are contiguous in memory, with the axes in `order` from the slowest to the fastest.
bool IsDense(ShapeEnv& shapes, const Array& array, const Axes& order);
// Returns whether `abs(a) < abs(b)`.
bool IsShorterStride(ShapeEnv& shapes, const SymInt& a, const SymInt& b);
// Sorts the axes from the longest stride to the shortest. Axes of extent 1 keep their places, since their strides are
// irrelevant.
Axes AxesByStride(ShapeEnv& shapes, const Shape& shape, const Strides& strides);
// Returns false only if no two elements share an address.
bool MayOverlapItself(ShapeEnv& shapes, const Storage& storage);
bool MayOverlapItself(ShapeEnv& shapes, const Array& view);

}  // namespace suture
