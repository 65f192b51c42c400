// Adds short sums in NumPy's order, where that is not simply from left to right.
//
// NumPy's inner loop adds up a *run* of terms, and then adds that to the total. A run ends at each element that
// `where=` leaves out, and at each step along an axis that is slower in memory than some kept axis.
//
//   x.sum(where=[1, 1, 0, 1, 1])  =>  (x[0] + x[1]) + (x[3] + x[4])
#pragma once

#include <optional>

#include "frontend/tracer/state/trace.h"

namespace suture::numpy {

struct RunSum {
  Value terms;  // They are zero where `chosen` is false.
  std::optional<Value> chosen;
  Axes axes;
  Axes order;   // NumPy's loops take all the axes in this order, slowest first.
  DType dtype;  // The total is rounded to this after each run.
};

// Returns whether the sum has few terms, and these may form several runs.
bool IsShortSumOfRuns(Trace& trace, const RunSum& sum);
Value AddRuns(Trace& trace, const RunSum& sum, Value initial);

}  // namespace suture::numpy
