#include "frontend/ops/numpy/runs.h"

#include <algorithm>
#include <utility>

#include "ir/arrays/views.h"
#include "ir/graph/strict.h"

namespace suture::numpy {
namespace {

bool IsSummed(const RunSum& sum, int axis) { return std::ranges::count(sum.axes, axis) != 0; }

SymInt TermCount(const RunSum& sum) {
  SymInt count = 1;
  for (int axis : sum.axes) count = count * sum.terms.shape()[axis];
  return count;
}

SymInt InnerLoopLength(const RunSum& sum) {
  const Shape shape = sum.terms.shape();
  SymInt length = 1;
  for (auto axis = sum.order.rbegin(); axis != sum.order.rend() && (IsSummed(sum, *axis) || shape[*axis] == 1); ++axis)
    length = length * shape[*axis];
  return length;
}

// Returns, for each sum, the element of `x` that NumPy reaches at this position.
Value AtPosition(const RunSum& sum, Value x, SymInt position) {
  const Shape whole = sum.terms.shape();
  const Shape kept = WithoutAxes(whole, sum.axes);
  Axes places;
  int next = 0;
  for (int axis : AllAxes(Rank(whole))) places.push_back(IsSummed(sum, axis) ? -1 : next++);
  IndexMap map = MapAxes(places, Rank(kept));
  for (auto axis = sum.order.rbegin(); axis != sum.order.rend(); ++axis) {
    if (!IsSummed(sum, *axis)) continue;
    map[*axis].offset = Mod(position, whole[*axis]);
    position = FloorDiv(position, whole[*axis]);
  }
  return View(Broadcast(x, whole), kept, std::move(map));
}

}  // namespace

bool IsShortSumOfRuns(Trace& trace, const RunSum& sum) {
  const SymInt count = TermCount(sum);
  const SymInt length = InnerLoopLength(sum);
  return length != 1 && (sum.chosen || length != count) &&
         trace.shapes().DecideOr(count < kShortestReorderedSum, false) && trace.shapes().DecideOr(count > 0, false);
}

Value AddRuns(Trace& trace, const RunSum& sum, Value initial) {
  const SymInt count = TermCount(sum);
  const SymInt length = InnerLoopLength(sum);
  const auto add_run = [&](Value total, Value run) { return Widen(Cast(total + run, sum.dtype)); };
  Value total = initial;
  Value run = AtPosition(sum, sum.terms, 0);
  for (int64_t i = 1; i < (count.is_constant() ? count.constant() : kShortestReorderedSum - 1); ++i) {
    // A position past the last term wraps around, and its term is not used.
    const Value term = Select(trace.values.ConditionValue(i < count), AtPosition(sum, sum.terms, i), Like(run, 0));
    Value goes_on = trace.values.SizeValue(Mod(i, length)) != 0;
    if (sum.chosen) goes_on = goes_on & AtPosition(sum, *sum.chosen, i);
    total = Select(goes_on, total, add_run(total, run));
    run = Select(goes_on, run + term, term);
  }
  return add_run(total, run);
}

}  // namespace suture::numpy
