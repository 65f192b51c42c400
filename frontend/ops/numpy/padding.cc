// Models `np.pad`. The array is copied as a block, and only the borders compute where their elements come from.
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "frontend/ops/numpy/functions.h"

namespace suture::numpy {
namespace {

Value Wrapped(Value position, Value length) { return FloorRemainder(position, length); }

Value Clamped(Value position, Value length) { return Minimum(Maximum(position, Like(position, 0)), length - 1); }

Value Reflected(Value position, Value length) {
  const Value period = Maximum((length - 1) * 2, Like(length, 1));
  const Value phase = Wrapped(position, period);
  return Minimum(phase, period - phase);
}

Value Mirrored(Value position, Value length) {
  const Value phase = Wrapped(position, length * 2);
  return Minimum(phase, length * 2 - 1 - phase);
}

struct Mode {
  std::string_view name;
  Value (*source)(Value position, Value length);  // This maps a position beyond the axis to the index that it copies.
  bool reflects = false;
};

constexpr Mode kModes[] = {
    {"constant", nullptr},         {"edge", Clamped}, {"wrap", Wrapped}, {"reflect", Reflected, true},
    {"symmetric", Mirrored, true},
};

// Returns the width before (side 0) or after an axis. The widths are broadcast to one pair for each axis.
SymInt PadWidth(Trace& trace, Object* widths, int rank, int axis, int side) {
  const auto pick = [&](Object* all, int count, int index) {
    const Objects items = OneOrMany(trace, all);
    if (items.size() != 1 && std::cmp_not_equal(items.size(), count)) Reject();
    return items[items.size() == 1 ? 0 : index];
  };
  const Operand all = ToOperand(trace, widths);  // This rejects ragged lists.
  return ToExtent(trace, pick(all.rank() == 2 ? pick(widths, rank, axis) : widths, 2, side));
}

// Returns two constants for each axis of `x`.
std::vector<Value> ReadConstants(Trace& trace, const Operand& x, Object* given) {
  const Operand constants = ToArray(trace, given != nullptr ? given : trace.objects.Int(0));
  const Shape pairs = {x.rank(), 2};
  if (!BroadcastsTo(trace.shapes(), constants.shape(), pairs)) Reject();
  // NumPy converts a full table to Python numbers, which must fit the dtype where its own scalars would wrap.
  const bool is_table = constants.rank() == 2 && constants.shape()[0] != 1;
  if (is_table && IsUnsigned(x.dtype) && constants.dtype != x.dtype) Decline("these `constant_values=`");
  std::vector<Value> values;
  for (int axis : AllAxes(x.rank())) {
    for (int side : {0, 1}) {
      const Array element = Pick(Pick(Broadcast(constants.array, pairs), 0, axis), 0, side);
      values.push_back(ReadForAssignment(trace, Unwrap(trace, constants.View(element)), x.dtype));
    }
  }
  return values;
}

// Reads a block of this shape that starts at `corner`, which is counted from the first element of `x`.
Value ReadBorder(Trace& trace, const Mode& mode, Value x, const Shape& corner, const Shape& shape) {
  std::vector<Value> indices;
  for (int axis : AllAxes(x.rank())) {
    const SymInt length = x.shape()[axis];
    const Value position = trace.builder().Index(shape, {AlongAxis(axis, x.rank()).strides, corner[axis]});
    const bool is_within = corner[axis] == 0 && shape[axis] == length;
    indices.push_back(is_within ? position : mode.source(position, trace.values.SizeValue(length)));
  }
  return Gather(x, indices);
}

Object* Pad(Trace& trace, const Arguments& arguments) {
  const std::optional<Objects> matched =
      Match(arguments, {"array", "pad_width", "mode=", "*", "constant_values=", "reflect_type="});
  if (!matched) Decline("these options");
  const std::string name = ToText(trace, (*matched)[2], "constant");
  const Mode* mode = std::ranges::find(kModes, name, &Mode::name);
  if (mode == std::end(kModes)) Decline(absl::StrCat("`mode='", name, "'`"));
  if (((*matched)[3] != nullptr && mode->source != nullptr) || ((*matched)[4] != nullptr && !mode->reflects)) Reject();
  if (ToText(trace, (*matched)[4], "even") != "even") Decline("this `reflect_type=`");
  const Operand x = ToArray(trace, (*matched)[0]);
  if (x.rank() == 0) Decline("a 0-d array");

  Shape before;
  Shape after;
  Shape shape;
  for (int axis : AllAxes(x.rank())) {
    before.push_back(PadWidth(trace, (*matched)[1], x.rank(), axis, 0));
    after.push_back(PadWidth(trace, (*matched)[1], x.rank(), axis, 1));
    shape.push_back(before[axis] + x.shape()[axis] + after[axis]);
    const bool copies = mode->source != nullptr && shape[axis] != x.shape()[axis];
    if (copies && !ExpectNonEmpty(trace.shapes(), x.shape()[axis])) Reject();
  }
  RequireAllocatable(trace, shape);
  const std::vector<Value> constants =
      mode->source == nullptr ? ReadConstants(trace, x, (*matched)[3]) : std::vector<Value>();
  const Operand result = Allocate(trace, x.dtype, shape, OrderLike(trace, x.array, Order::kAny));
  const Value contents = Read(trace, x);

  // The corners belong to the last axis.
  Array inner = result.array;
  Shape corner;
  for (const SymInt& width : before) corner.push_back(-width);
  for (int axis : PlainOrder(x.rank(), Order::kF)) {
    const Progression sides[] = {{0, before[axis]}, {shape[axis] - after[axis], after[axis]}};
    for (int side : {0, 1}) {
      const Operand border = result.View(Slice(inner, axis, sides[side]));
      if (IsEmpty(border.shape())) continue;
      corner[axis] = sides[side].start - before[axis];
      Write(
          trace, border,
          constants.empty() ? ReadBorder(trace, *mode, contents, corner, border.shape()) : constants[2 * axis + side]);
    }
    corner[axis] = 0;
    inner = Slice(inner, axis, {before[axis], x.shape()[axis]});
  }
  Write(trace, result.View(inner), contents);
  return ToObject(trace, result);
}

constexpr Binding kPaddingBindings[] = {{"pad", Pad}};

}  // namespace

void AddPadding(ModelTable& table) { AddBindings(table, kPaddingBindings); }

}  // namespace suture::numpy
