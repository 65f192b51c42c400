// Gathers and scatters the elements that arrays of indices select.
//
// The caller checks the bounds first. The indices are clamped all the same, since another thread may change them
// afterwards.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "frontend/tracer/state/trace.h"

namespace suture {

struct IndexArray {
  Value value;                  // It may have any integer dtype.
  bool may_be_negative = true;  // A negative index counts from the end.
};

// Describes `array[indices[0], indices[1], ...]`. A pick is the element or subarray that one tuple of indices selects.
struct Picks {
  Array array;
  std::vector<IndexArray> indices;
  Shape shape;  // The indices broadcast to this shape.

  Shape Rest() const { return {array.shape.begin() + std::ssize(indices), array.shape.end()}; }
  Shape ResultShape() const;
};

// Returns a bool of rank 0 that says whether every element of `holds` is true.
inline Value All(Value holds) { return Reduce(Op::kMin, holds, AllAxes(holds.rank())); }
// Returns the index as an i64, with negative values wrapped around.
Value FromStart(const IndexArray& index, const SymInt& extent);
// Broadcasts `x` to `shape`, aligning their first axes and not their last.
Value AlongFirstAxes(Value x, const Shape& shape);

Value Gather(Trace& trace, const Picks& picks);

// Stores `combine(old, value)`, one pick after another. `order` lists the axes of the indices from the outermost loop
// to the innermost. `values` have the shape of the result, or rank 0, and are read before anything is written.
using Combine = absl::FunctionRef<Value(Value old, Value value)>;
void Scatter(Trace& trace, const Picks& picks, const Axes& order, Value values, Combine combine);
inline Value Overwrite(Value /*old*/, Value value) { return value; }

}  // namespace suture
