// Reading and writing the elements that arrays of indices pick.
//
// The caller checks the indices first. They are clamped all the same, since another thread may change them afterwards.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "frontend/tracer/state/trace.h"

namespace suture {

struct IndexArray {
  Value value;                  // Of any integer dtype.
  bool may_be_negative = true;  // And so count from the end.
};

// `array[indices[0], indices[1], ...]`
struct Picks {
  Array array;
  std::vector<IndexArray> indices;
  Shape shape;  // That the indices broadcast to.

  Shape Rest() const { return {array.shape.begin() + std::ssize(indices), array.shape.end()}; }
  Shape ResultShape() const;
};

// Whether all of `holds` is true, as a value of rank 0.
inline Value All(Value holds) { return Reduce(Op::kMin, holds, AllAxes(holds.rank())); }
// As an i64 that counts from the start.
Value FromStart(const IndexArray& index, const SymInt& extent);
// Repeats `x` along the axes of `shape` that follow its own.
Value AlongFirstAxes(Value x, const Shape& shape);

Value Gather(Trace& trace, const Picks& picks);

// Stores `combine(old, value)`, one pick after another. `order` lists the axes of the indices from the outermost loop
// to the innermost. `values` have the shape of the result, or rank 0, and are read before anything is written.
using Combine = absl::FunctionRef<Value(Value old, Value value)>;
void Scatter(Trace& trace, const Picks& picks, const Axes& order, Value values, Combine combine);
inline Value Overwrite(Value /*old*/, Value value) { return value; }

}  // namespace suture
