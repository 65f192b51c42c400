// Selects elements by a boolean mask.
//
// Stream compaction lists only their positions, and reading them is a gather, which fuses with its users. If the work
// can be done under the mask instead, the list is dead code and is never built.
#pragma once

#include <optional>
#include <vector>

#include "frontend/ops/picks.h"

namespace suture {

struct Selection {
  Value mask;
  Value counted;  // This is the count as a value. Unlike the symbol, it can be computed along with other work.
  SymInt count;
  std::vector<Value> positions;  // Each axis of the mask has one list, in the row-major order of the elements.

  // Applies the selection to the first axes of `array`, which must have the extents of the mask.
  Picks From(const Array& array) const;
};

// Returns the selection of a mask, which has at least one axis. Equal masks share a selection, and so one symbol for
// its count.
const Selection& SelectionOf(Trace& trace, Value mask);

// If `x` is `f(a[mask], b[mask], ...)`, where `f` has only elementwise work and table lookups, returns `f(a, b, ...)`.
std::optional<Value> Uncompacted(Trace& trace, const Selection& selection, Value x);

// Works like Reduce, but skips the compaction if the first axis of `x` comes from a selection and is among `axes`.
Value ReduceUnderMask(Trace& trace, Op op, Value x, const Axes& axes);
// Works like ReduceUnderMask for a sum of floats or complex numbers. If only a few terms are selected, it adds them in
// order.
Value SumUnderMask(Trace& trace, Value x, const Axes& axes);

}  // namespace suture
