// Models the functions that roll, repeat or tile an array.
#include <utility>

#include "frontend/ops/numpy/functions.h"

namespace suture::numpy {
namespace {

// Copies `source` to `target`, rotated by `shift` places along `axis`.
void WriteRolled(Trace& trace, const Operand& target, const Operand& source, int axis, const SymInt& shift) {
  ShapeEnv& shapes = trace.shapes();
  const SymInt& length = source.shape()[axis];
  if (length == 0) return;
  const SymInt wrapped = shapes.IsBacked(length) && shapes.IsBacked(shift)
                             ? ResolveIndex(shapes, length, shift).value_or(Mod(shift, length))
                             : Mod(shift, Max(length, 1));
  const SymInt tail = shapes.SpecializeZeroOrOne(wrapped);
  const SymInt head = shapes.SpecializeZeroOrOne(length - tail);
  const auto move = [&](const SymInt& from, const SymInt& to, const SymInt& count) {
    Write(trace, target.View(Slice(target.array, axis, {to, count})),
          trace.arrays().Read(Slice(source.array, axis, {from, count})));
  };
  move(head, 0, tail);
  move(0, tail, head);
}

Object* Roll(Trace& trace, const Arguments& arguments) {
  const auto [a, shift, axis] = Bind<3>(arguments, {"a", "shift", "axis="});
  Operand x = ToArray(trace, a);
  const Objects shifts = OneOrMany(trace, shift);
  const Objects axes = Given(trace, axis) ? OneOrMany(trace, axis) : Objects{trace.objects.Int(0)};
  if (shifts.empty() || axes.empty()) Decline("no shifts");
  if (shifts.size() != axes.size() && shifts.size() != 1 && axes.size() != 1) Reject();
  const Shape shape = x.shape();
  if (!Given(trace, axis)) x = Flattened(trace, x);
  const Axes order = OrderLike(trace, x.array, Order::kKeep);
  for (size_t i = 0; i < std::max(shifts.size(), axes.size()); ++i) {
    Object* places = shifts[i % shifts.size()];
    if (!trace.values.AsSize(places) && trace.folder.IsPure(places)) DeclineObject(trace, places);
    const Operand rolled = Allocate(trace, x.dtype, x.shape(), order);
    const int along = ToAxis(trace, axes[i % axes.size()], x.rank());
    WriteRolled(trace, rolled, x, along, ToSize(trace, places));
    x = rolled;
  }
  return ToObject(trace, Given(trace, axis) ? x : Reshape(trace, x, shape));
}

// Repeats each element, or the whole of each axis, as often as `counts` say.
Operand Repeated(Trace& trace, const Operand& x, const Shape& counts, bool each_element) {
  Shape spread;
  Shape shape;
  Axes places;
  for (int axis : AllAxes(x.rank())) {
    places.push_back(2 * axis + (each_element ? 0 : 1));
    spread.insert(spread.end(), {counts[axis], counts[axis]});
    spread[places.back()] = x.shape()[axis];
    shape.push_back(x.shape()[axis] * counts[axis]);
  }
  RequireAllocatable(trace, spread);
  if (!each_element && IsEmpty(x.shape())) return Reshape(trace, x, shape);  // `tile` then returns a view.
  return CopyReshaped(trace, x.View(x.array.View(spread, MapAxes(places, Rank(spread)))), shape);
}

Object* Repeat(Trace& trace, const Arguments& arguments) {
  const auto [a, repeats, axis] = Bind<3>(arguments, {"a", "repeats", "axis="});
  Operand x = ToArray(trace, a);
  if (!Given(trace, axis) || x.rank() == 0) x = Flattened(trace, x);
  const int along = Given(trace, axis) ? ToAxis(trace, axis, x.rank()) : 0;
  if (!trace.values.AsSize(repeats)) return ToObject(trace, RepeatEach(trace, x, repeats, along));
  Shape counts(x.rank(), 1);
  counts[along] = ToExtent(trace, repeats);
  return ToObject(trace, Repeated(trace, x, counts, /*each_element=*/true));
}

Object* Tile(Trace& trace, const Arguments& arguments) {
  const auto [a, reps] = Bind<2>(arguments, {"A", "reps"});
  Shape counts = ToShape(trace, reps);
  const Operand x = ToArray(trace, a);
  if (ElementCount(counts) == 1) return ToObject(trace, WithRank(Copy(trace, x, x.dtype, Order::kKeep), Rank(counts)));
  counts.insert(counts.begin(), std::max(x.rank() - Rank(counts), 0), 1);
  return ToObject(trace, Repeated(trace, WithRank(x, Rank(counts)), counts, /*each_element=*/false));
}

constexpr Binding kRepeatingBindings[] = {
    {"roll", Roll},
    {"repeat", Repeat, Binding::kBoth},
    {"tile", Tile},
};

}  // namespace

void AddRepeating(ModelTable& table) { AddBindings(table, kRepeatingBindings); }

}  // namespace suture::numpy
