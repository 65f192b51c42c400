// Models the functions that gather elements by indices, conditions or counts.
#include <algorithm>
#include <cstdint>

#include "frontend/ops/loops.h"
#include "frontend/ops/numpy/functions.h"
#include "frontend/ops/numpy/index_modes.h"
#include "frontend/ops/selection.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

// The axes of `index` take the place of `axis`, in a row-major result.
Operand TakeAlong(Trace& trace, const Operand& x, const IndexArray& index, int axis) {
  Axes axes = AllAxes(x.rank());
  std::rotate(axes.begin(), axes.begin() + axis, axes.begin() + axis + 1);
  const Picks picks{Permute(x.array, axes), {index}, index.value.shape()};
  Shape shape = picks.ResultShape();
  RequireAllocatable(trace, shape);
  const int rank = index.value.rank();
  std::rotate(shape.begin(), shape.begin() + rank, shape.begin() + rank + axis);
  Axes places = AllAxes(Rank(shape));
  std::rotate(places.begin(), places.begin() + axis, places.begin() + axis + rank);
  return ArrayFromValue(trace, View(Gather(trace, picks), shape, MapAxes(places, Rank(shape))));
}

struct Line {
  Operand array;
  int axis;

  const SymInt& extent() const { return array.shape()[axis]; }
};

Line ToLine(Trace& trace, Object* array, Object* axis) {
  Operand x = ToArray(trace, array);
  if (!Given(trace, axis) || x.rank() == 0) x = Flattened(trace, x);
  return {x, Given(trace, axis) ? ToAxis(trace, axis, x.rank()) : 0};
}

Object* Take(Trace& trace, const Arguments& arguments) {
  const auto [a, indices, axis, out, mode] = Bind<5>(arguments, {"a", "indices", "axis=", "out=", "mode="});
  DeclineIfGiven(trace, out, "out");
  const Line line = ToLine(trace, a, axis);
  const Operand given = ToIntegers(trace, indices);
  const IndexArray index = ApplyMode(trace, given, line.extent(), ToIndexMode(trace, mode), true);
  return ToObject(trace, Unwrap(trace, TakeAlong(trace, line.array, index, line.axis)));
}

Object* TakeAlongAxis(Trace& trace, const Arguments& arguments) {
  const auto [arr, indices, axis] = Bind<3>(arguments, {"arr", "indices", "axis="});
  if (TypeOf(trace, arr) != &PyArray_Type) DeclineObject(trace, arr);
  if (axis == nullptr && IsBeforeNumpy2(3)) Reject();
  Operand x = ToOperand(trace, arr);
  const bool is_flat = axis != nullptr && IsNone(trace, axis);
  if (is_flat) x = Flattened(trace, x);
  const int along = is_flat ? 0 : ToAxis(trace, axis, x.rank(), -1);
  return ToObject(trace, ReadAdvanced(trace, IndexAlongAxis(trace, x, indices, along)));
}

Object* Compressed(Trace& trace, const Operand& condition, const Line& line) {
  if (condition.rank() != 1) Reject();
  const Value positions = SelectionOf(trace, Read(trace, condition, DType::kBool)).positions[0];
  if (!trace.shapes().DecideOr(condition.shape()[0] <= line.extent(), false))
    CheckedIndex(trace, positions, line.extent());
  return ToObject(trace, TakeAlong(trace, line.array, {positions, false}, line.axis));
}

Object* CompressFunction(Trace& trace, const Arguments& arguments) {
  const auto [condition, a, axis, out] = Bind<4>(arguments, {"condition", "a", "axis=", "out="});
  DeclineIfGiven(trace, out, "out");
  const Line line = ToLine(trace, a, axis);
  return Compressed(trace, ToArray(trace, condition), line);
}

Object* CompressMethod(Trace& trace, const Arguments& arguments) {
  const auto [self, condition, axis, out] = Bind<4>(arguments, {"self", "/", "condition", "axis=", "out="});
  DeclineIfGiven(trace, out, "out");
  const Line line = ToLine(trace, self, axis);
  return Compressed(trace, ToArray(trace, condition), line);
}

Object* Extract(Trace& trace, const Arguments& arguments) {
  const auto [condition, arr] = Bind<2>(arguments, {"condition", "arr"});
  const Line line = ToLine(trace, arr, nullptr);
  return Compressed(trace, Flattened(trace, ToArray(trace, condition)), line);
}

// Returns the items of a tuple or list, or the rows of an array, whose length is then specialised.
Operands ToAlternatives(Trace& trace, Object* object) {
  constexpr int64_t kMostAlternatives = 32;
  Operands operands;
  if (const Objects* items = PlainItems(trace, object)) {
    for (Object* item : Objects(*items)) operands.push_back(ToOperand(trace, item));
  } else {
    const Operand rows = ToOperand(trace, object);
    if (rows.rank() == 0) Reject();
    if (!trace.shapes().Decide(rows.shape()[0] <= kMostAlternatives)) Decline("more than 32 alternatives");
    const int64_t count = trace.shapes().Specialize(rows.shape()[0]);
    for (int64_t row = 0; row < count; ++row) operands.push_back(rows.View(Pick(rows.array, 0, row)));
  }
  if (operands.empty()) Reject();
  if (std::ssize(operands) > kMostAlternatives) Decline("more than 32 alternatives");
  return operands;
}

Object* Choose(Trace& trace, const Arguments& arguments) {
  if (arguments.size() > 2) Decline("more than the choices given by position");
  const auto [a, choices, out, mode] = Bind<4>(arguments, {"a", "choices", "out=", "mode="});
  DeclineIfGiven(trace, out, "out");
  Operands operands = ToAlternatives(trace, choices);
  const DType dtype = ResultType(operands);
  const int64_t count = std::ssize(operands);
  operands.push_back(ToIntegers(trace, a));
  const Shape shape = CommonShape(trace, operands);
  const Value which = Stretch(ApplyMode(trace, operands.back(), count, ToIndexMode(trace, mode), false).value, shape);
  const auto choice = [&](int64_t i) { return Stretch(Read(trace, ToArray(trace, operands[i]), dtype), shape); };
  Value chosen = choice(0);
  for (int64_t i = 1; i < count; ++i) chosen = Select(which == static_cast<double>(i), choice(i), chosen);
  return ToObject(trace, Unwrap(trace, ArrayFromValue(trace, Broadcast(chosen, shape))));
}

Object* ChooseMethod(Trace& trace, const Arguments& arguments) {
  if (arguments.size() < 2) Reject();
  return Choose(trace, arguments);
}

Object* SelectModel(Trace& trace, const Arguments& arguments) {
  const auto [condlist, choicelist, otherwise] = Bind<3>(arguments, {"condlist", "choicelist", "default="});
  const Operands conditions = ToAlternatives(trace, condlist);
  Operands choices = ToAlternatives(trace, choicelist);
  if (conditions.size() != choices.size()) Reject();
  choices.push_back(ToOperand(trace, otherwise != nullptr ? otherwise : trace.objects.Int(0)));
  const DType dtype = ResultType(choices);
  Operands all = choices;
  all.insert(all.end(), conditions.begin(), conditions.end());
  const Shape shape = CommonShape(trace, all);
  // Python numbers are weak when the dtype is chosen, but NumPy then converts them to arrays and copies from those.
  const auto choice = [&](size_t i) { return Stretch(Read(trace, ToArray(trace, choices[i]), dtype), shape); };
  Value chosen = choice(conditions.size());
  for (size_t i = conditions.size(); i-- > 0;) {
    if (conditions[i].dtype != DType::kBool || !CanCast(choices[i].dtype, dtype, NPY_SAME_KIND_CASTING)) Reject();
    const Value holds = Stretch(Read(trace, conditions[i]), shape);
    chosen = Select(holds, choice(i), chosen);
  }
  return ToObject(trace, ArrayFromValue(trace, Broadcast(chosen, shape)));
}

// Lists each index as often as its count says. No more than `total` are listed, even if another thread changes the
// counts.
Value RepeatedIndices(Trace& trace, Value counts, const SymInt& total) {
  const Value list = trace.builder().Alloc(DType::kI64, {total + 1}, {1});
  Store(list, {{}, total}, trace.values.SizeValue(0));  // This store gives the list its memory before the loop.
  const Variable listed(trace.values.SizeValue(0));
  ForEachIndex(trace, counts.shape()[0], [&](const SymInt& index) {
    const SymInt first = BindCount(trace, listed.Get(), total);
    const Value wanted = Cast(ElementOf(counts, {index}), DType::kU64);
    const Value room = SizeValue(trace.builder(), total - first, DType::kU64);
    const SymInt count = trace.values.BindSize(Minimum(wanted, room), {0, kLargestSymbol}, 2, "count");
    ForEachIndex(trace, count,
                 [&](const SymInt& turn) { Store(list, {{}, first + turn}, trace.values.SizeValue(index)); });
    listed.Set(trace.values.SizeValue(first + count));
  });
  return Load(list, {total}, {{1}, 0});
}

constexpr Binding kTakingBindings[] = {
    {"take", Take, Binding::kBoth},
    {"take_along_axis", TakeAlongAxis},
    {"compress", CompressFunction},
    {"compress", CompressMethod, Binding::kMethod},
    {"extract", Extract},
    {"choose", Choose},
    {"choose", ChooseMethod, Binding::kMethod},
    {"select", SelectModel},
};

}  // namespace

void AddTaking(ModelTable& table) { AddBindings(table, kTakingBindings); }

Operand RepeatEach(Trace& trace, const Operand& x, Object* counts, int axis) {
  constexpr double kMostElements = 0x1p40;
  const Operand given = ToIntegers(trace, counts);
  const SymInt& extent = x.shape()[axis];
  if (!BroadcastsTo(trace.shapes(), given.shape(), {extent})) Reject();
  const Value wide = Read(trace, given, DType::kI64);
  const Value each = Broadcast(wide, {extent});
  Expect(trace, All(wide >= 0) & (Reduce(Op::kSum, Cast(each, DType::kF64), {0}) <= kMostElements));
  const SymInt total =
      trace.values.BindSize(Reduce(Op::kSum, each, {0}), {0, kLargestSymbol}, 2 * trace.shapes().Hint(extent), "count");
  return TakeAlong(trace, x, {RepeatedIndices(trace, each, total), false}, axis);
}

}  // namespace suture::numpy
