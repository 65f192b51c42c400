// The arithmetic of strided views that array libraries share: broadcasting, slicing and reshaping.
//
// Nothing here reads or copies an element. Sizes are compared through the ShapeEnv, so every answer is guarded.
// Where shapes must agree and one is known only at run time, they are expected to, and a check takes a side exit if
// they do not. Questions of memory order are answered as if such a size were at least 2, since order means nothing
// otherwise.
#pragma once

#include <optional>

#include "ir/arrays/array.h"

namespace suture {

inline int Rank(const Shape& shape) { return static_cast<int>(shape.size()); }
inline bool IsEmpty(const Shape& shape) { return ElementCount(shape) == 0; }
inline SymInt Magnitude(ShapeEnv& shapes, const SymInt& value) { return shapes.Decide(value >= 0) ? value : -value; }
inline bool IsZeroStride(ShapeEnv& shapes, const SymInt& stride) { return shapes.DecideOr(Equal(stride, 0), false); }
SymInt Smaller(ShapeEnv& shapes, const SymInt& a, const SymInt& b);
// False if it is 0; a size that only the graph knows is checked.
inline bool ExpectNonEmpty(ShapeEnv& shapes, const SymInt& count) {
  return count != 0 && (shapes.IsBacked(count) || shapes.Expect(count > 0));
}
bool SameShape(ShapeEnv& shapes, const Shape& a, const Shape& b);

// The shape that both stretch to, or nothing.
std::optional<Shape> BroadcastShapes(ShapeEnv& shapes, const Shape& a, const Shape& b);
bool BroadcastsTo(ShapeEnv& shapes, const Shape& source, const Shape& target);
Array Broadcast(const Array& array, const Shape& shape);

// The indices `start + step * i`, for `i` below `count`.
struct Progression {
  SymInt start;
  SymInt count;
  SymInt step = 1;
};

// The numbers in Python's `range`, and the indices that its `slice` picks. `step` is not zero.
Progression ResolveRange(ShapeEnv& shapes, const SymInt& start, const SymInt& stop, const SymInt& step);
Progression ResolveSlice(ShapeEnv& shapes, const SymInt& extent, const std::optional<SymInt>& start,
                         const std::optional<SymInt>& stop, const SymInt& step);
// Counts a negative index from the end. Nothing if it is out of range.
std::optional<SymInt> ResolveIndex(ShapeEnv& shapes, const SymInt& extent, const SymInt& index);

Array Slice(const Array& array, int axis, const Progression& indices);
// Drops the axis.
Array Pick(const Array& array, int axis, const SymInt& index);
// Axis `k` of the view is axis `axes[k]` of the array.
Array Permute(const Array& array, const Axes& axes);
// `axes` are those of the view, and have extent 1.
Array InsertAxes(const Array& array, const Axes& axes);
// `axes` have extent 1.
Array DropAxes(const Array& array, const Axes& axes);

// These take a shape with as many elements as the array, and count them in row-major order.
// A reshape that only splits axes, and adds or drops those of extent 1. Such a view fuses.
std::optional<Array> SplitAxes(ShapeEnv& shapes, const Array& array, const Shape& shape);
// Any reshape that strides can express.
std::optional<Array> ReshapeView(ShapeEnv& shapes, const Array& array, const Shape& shape);

// Whether the elements fill a block of memory, with the axes running in `order` from the slowest to the fastest.
bool IsDense(ShapeEnv& shapes, const Array& array, const Axes& order);
// Whether the magnitude of stride `a` is below that of `b`.
bool IsShorterStride(ShapeEnv& shapes, const SymInt& a, const SymInt& b);
// From the longest stride to the shortest. Axes of extent 1, whose strides mean nothing, keep their places.
Axes AxesByStride(ShapeEnv& shapes, const Shape& shape, const Strides& strides);
// False only if no two elements share an address.
bool MayOverlapItself(ShapeEnv& shapes, const Storage& storage);
bool MayOverlapItself(ShapeEnv& shapes, const Array& view);

}  // namespace suture
