// Models the functions that make arrays from sizes and numbers.
#include <cmath>

#include "frontend/ops/numpy/error_state.h"
#include "frontend/ops/numpy/functions.h"
#include "frontend/tracer/objects/numbers.h"

namespace suture::numpy {
namespace {

enum class Contents : uint8_t { kNothing, kZeros, kOnes };

Object* Filled(Trace& trace, const Operand& array, Contents contents) {
  if (contents != Contents::kNothing)
    Write(trace, array, SizeValue(trace.builder(), contents == Contents::kOnes ? 1 : 0));
  return ToObject(trace, array);
}

Object* Filled(Trace& trace, const Operand& array, const Operand& value) {
  CopyTo(trace, array, value, NPY_UNSAFE_CASTING);
  return ToObject(trace, array);
}

Operand Blank(Trace& trace, Object* requested, DType dtype, Object* order) {
  if (IsNone(trace, requested)) DeclineObject(trace, requested);
  const Shape shape = ToShape(trace, requested);
  return Allocate(trace, dtype, shape, PlainOrder(Rank(shape), ToOrder(trace, order, Order::kC)));
}

Operand BlankLike(Trace& trace, Object* model, Object* dtype, Object* order, Object* requested) {
  const Operand x = ToArray(trace, model);
  const Shape shape = Given(trace, requested) ? ToShape(trace, requested) : x.shape();
  Order layout = ResolveAny(trace, x.array, ToOrder(trace, order, Order::kKeep));
  if (layout == Order::kKeep && Given(trace, requested)) {
    // The strides of axes of extent 1 would come to matter, and they are not tracked.
    if (Rank(shape) == x.rank() && !IsContiguous(trace, x.array, Order::kC)) Decline("`shape=` and a strided array");
    layout = Order::kC;
  }
  const Axes axes = layout == Order::kKeep ? OrderLike(trace, x.array, layout) : PlainOrder(Rank(shape), layout);
  return Allocate(trace, ToDType(trace, dtype).value_or(x.dtype), shape, axes);
}

template <Contents kContents>
Object* New(Trace& trace, const Arguments& arguments) {
  const auto [shape, dtype, order, device, like] =
      Bind<5>(arguments, {"shape", "dtype=", "order=", "*", "device=", "like="});
  RequireCpu(trace, device, like);
  return Filled(trace, Blank(trace, shape, ToDType(trace, dtype).value_or(DType::kF64), order), kContents);
}

template <Contents kContents>
Object* NewLike(Trace& trace, const Arguments& arguments) {
  const auto [a, dtype, order, subok, shape, device] =
      Bind<6>(arguments, {"a", "dtype=", "order=", "subok=", "shape=", "*", "device="});
  ToFlag(trace, subok);
  RequireCpu(trace, device);
  return Filled(trace, BlankLike(trace, a, dtype, order, shape), kContents);
}

Object* Ndarray(Trace& trace, const Arguments& arguments) {
  const auto [shape, dtype, buffer, offset, strides, order] =
      Bind<6>(arguments, {"shape", "dtype=", "buffer=", "offset=", "strides=", "order="});
  DeclineIfGiven(trace, buffer, "buffer");
  DeclineIfPresent(offset, "offset");
  DeclineIfGiven(trace, strides, "strides");
  DeclineIfGiven(trace, order, "order");
  return ToObject(trace, Blank(trace, shape, ToDType(trace, dtype).value_or(DType::kF64), nullptr));
}

Object* Full(Trace& trace, const Arguments& arguments) {
  const auto [shape, fill, dtype, order, device, like] =
      Bind<6>(arguments, {"shape", "fill_value", "dtype=", "order=", "*", "device=", "like="});
  RequireCpu(trace, device, like);
  const Operand value = Given(trace, dtype) ? ToOperand(trace, fill) : ToArray(trace, fill);
  return Filled(trace, Blank(trace, shape, ToDType(trace, dtype).value_or(value.dtype), order), value);
}

Object* FullLike(Trace& trace, const Arguments& arguments) {
  const auto [a, fill, dtype, order, subok, shape, device] =
      Bind<7>(arguments, {"a", "fill_value", "dtype=", "order=", "subok=", "shape=", "*", "device="});
  ToFlag(trace, subok);
  RequireCpu(trace, device);
  const Operand array = BlankLike(trace, a, dtype, order, shape);
  return Filled(trace, array, ToOperand(trace, fill));
}

Value Positions(Trace& trace, const SymInt& count, DType dtype) {
  return Cast(trace.builder().Index({count}, AlongAxis(0, 1)), dtype);
}

// Converts a bound or step of `arange` to a Python number. It declines narrow NumPy scalars, which would compute the
// length in their own dtype.
Object* ToPythonNumber(Trace& trace, Object* number, bool is_alone) {
  PyTypeObject* type = TypeOf(trace, number);
  if (type == &PyLong_Type || type == &PyFloat_Type) return number;
  if (trace.values.AsArray(number) != nullptr && type != DescrOf(DType::kI64)->typeobj)
    BreakGraph(BreakKind::kDataDependentValue, "`np.arange`");
  const std::optional<DType> dtype = DTypeOfScalarType(type);
  if (dtype == DType::kF64) return FoldWith(trace, AsObject(&PyFloat_Type), number);
  if (dtype == DType::kI64 || (is_alone && dtype && IsSigned(*dtype))) return trace.objects.Int(ToSize(trace, number));
  DeclineObject(trace, number);
}

// Returns `ceil((stop - start) / step)`, or 0 if that is negative.
SymInt RangeLength(Trace& trace, Object* start, Object* stop, Object* step, bool of_integers) {
  ShapeEnv& shapes = trace.shapes();
  if (of_integers) {
    const SymInt stride = ToSize(trace, step);
    if (shapes.Decide(Equal(stride, 0))) Reject();
    const SymInt first = ToSize(trace, start);
    for (Object* bound : {start, stop}) RequireModerate(trace, ToSize(trace, bound));
    // With so long a step, NumPy's floating-point division would round.
    if (shapes.Decide(AbsoluteSize(shapes, stride) > 1 << 20)) return RangeLength(trace, start, stop, step, false);
    return ResolveRange(shapes, first, ToSize(trace, stop), stride).count;
  }
  static PyObject* const ceil = Import("math.ceil");
  Object* distance = trace.folder.Fold(Operation::kSubtract, {stop, start});
  Object* steps = trace.folder.Fold(Operation::kTrueDivide, {distance, step});
  const SymInt length = ToSize(trace, FoldWith(trace, ceil, steps));
  if (shapes.Decide(length > 0)) return shapes.SpecializeZeroOrOne(length);
  if (Equals(trace, steps, 0) && !Equals(trace, distance, 0)) Decline("a step that dwarfs the range");
  return 0;
}

Object* Arange(Trace& trace, const Arguments& arguments) {
  auto [start, stop, step, requested, device, like] =
      Bind<6>(arguments, {"start=", "stop=", "step=", "dtype=", "*", "device=", "like="});
  RequireCpu(trace, device, like);
  if (!Given(trace, stop) && arguments.size() == 0) Reject();
  if (!Given(trace, stop)) stop = std::exchange(start, nullptr);
  stop = ToPythonNumber(trace, stop, start == nullptr && !Given(trace, step));
  start = start == nullptr ? trace.objects.Int(0) : ToPythonNumber(trace, start, false);
  step = Given(trace, step) ? ToPythonNumber(trace, step, false) : trace.objects.Int(1);

  const Operands numbers = {ToOperand(trace, start), ToOperand(trace, stop), ToOperand(trace, step)};
  const bool of_integers = ResultType(numbers) == DType::kI64;
  const DType dtype = ToDType(trace, requested).value_or(ResultType(numbers));
  if (dtype == DType::kBool) Decline("`dtype=bool`");
  for (const Operand& number : numbers) ToArray(trace, number);  // This declines an int that needs another dtype.
  const SymInt length = RangeLength(trace, start, stop, step, of_integers);
  RequireAllocatable(trace, {length});
  if (length == 0) return ToObject(trace, Allocate(trace, dtype, {0}, {0}));
  if (of_integers && dtype == DType::kI64) {
    const SymInt first = ToSize(trace, start);
    return ToObject(trace, ArrayFromValue(trace, trace.builder().Index({length}, {{ToSize(trace, step)}, first})));
  }

  // NumPy stores the first two elements, and steps by their difference in that dtype.
  const Value first = Read(trace, numbers[0], dtype);
  if (length == 1) return ToObject(trace, ArrayFromValue(trace, first, {1}, {0}));
  const Value second = Read(trace, ToOperand(trace, trace.folder.Fold(Operation::kAdd, {start, step})), dtype);
  const Value origin = Widen(Real(first));
  const Value later = Cast(origin + Positions(trace, length, origin.dtype()) * (Widen(Real(second)) - origin), dtype);
  if (!IsInexact(dtype)) return ToObject(trace, ArrayFromValue(trace, later));
  const Value position = Positions(trace, length, DType::kI64);
  return ToObject(trace, ArrayFromValue(trace, Select(position == 0, first, Select(position == 1, second, later))));
}

// The points can have floating-point errors only if the span is infinite, and the first two points then show them.
void NoteErrorsOfSpan(Trace& trace, Value start, Value stop, const SymInt& count) {
  const Value span = stop - start;
  if (IsComplex(span.dtype()) || (span.AsConstant() && std::isfinite(span.AsConstant()->as_float()))) return;
  NoteFallible(trace, {"subtract"}, span, {stop, start});
  if (count != 0) NoteFallible(trace, {.name = "multiply", .possible = BitOf(FloatError::kInvalid)}, span * 0, {span});
  if (count != 0 && count != 1)
    NoteFallible(trace, {.name = "add", .possible = BitOf(FloatError::kInvalid)}, span + start, {span, start});
}

Object* Linspace(Trace& trace, const Arguments& arguments) {
  const auto [from, to, num, endpoint, retstep, requested, axis, device] =
      Bind<8>(arguments, {"start", "stop", "num=", "endpoint=", "retstep=", "dtype=", "axis=", "*", "device="});
  RequireCpu(trace, device);
  DeclineIfPresent(axis, "axis");
  if (ToFlag(trace, retstep)) return nullptr;  // A routine of the prelude adds the step.
  const Operands ends = {ToOperand(trace, from), ToOperand(trace, to)};
  if (ends[0].rank() != 0 || ends[1].rank() != 0) Decline("arrays as ends");
  const DType computed = IsInexact(ResultType(ends)) ? ResultType(ends) : DType::kF64;
  if (PartType(computed) != DType::kF64) Decline("ends of less than double precision");
  RequireUntrappedFloatErrors(trace);

  const SymInt count = num == nullptr ? 50 : ToExtent(trace, num);
  if (!trace.shapes().IsBacked(count)) trace.shapes().Expect(count >= 2);
  RequireAllocatable(trace, {count});
  const bool is_closed = ToFlag(trace, endpoint, true);
  const Value start = Read(trace, ToArray(trace, ends[0]), computed);
  const Value stop = Read(trace, ToArray(trace, ends[1]), computed);
  const Value position = Positions(trace, count, computed);
  const Value span = stop - start;
  NoteErrorsOfSpan(trace, start, stop, count);
  Value points = position * span + start;
  if (count != 0 && (count != 1 || !is_closed)) {
    const Value gaps = SizeValue(trace.builder(), is_closed ? count - 1 : count, computed);
    const Value step = span / gaps;
    // If the step underflows, its division and multiplication are applied to each position in turn.
    points = Select(step == 0, position / gaps * span, position * step) + start;
    if (is_closed) points = Select(position == gaps, stop, points);
  }
  const DType dtype = ToDType(trace, requested).value_or(computed);
  if (IsInteger(dtype) && IsComplex(computed)) Reject();
  return ToObject(
      trace, ArrayFromValue(trace, Convert(trace, IsInteger(dtype) ? Apply(Op::kFloor, {points}) : points, dtype)));
}

Object* Meshgrid(Trace& trace, const Arguments& arguments) {
  const auto [copy, sparse, indexing] = Bind<3>({{}, arguments.keywords}, {"copy=", "sparse=", "indexing="});
  if (!ToFlag(trace, copy, true)) Decline("`copy=False`");
  const std::string convention = ToText(trace, indexing, "xy");
  if (convention != "xy" && convention != "ij") Reject();
  const int rank = static_cast<int>(arguments.size());
  Operands lines;
  for (int i : AllAxes(rank)) {
    const Operand line = Flattened(trace, ToArray(trace, arguments[i]));
    Axes others = AllAxes(rank);
    others.erase(others.begin() + (convention == "xy" && rank > 1 && i < 2 ? 1 - i : i));
    lines.push_back(line.View(InsertAxes(line.array, others)));
  }
  Objects grids;
  for (const Operand& line : lines) {
    const Shape shape = ToFlag(trace, sparse) ? line.shape() : CommonShape(trace, lines);
    grids.push_back(ToObject(trace, ArrayFromValue(trace, Read(trace, line), shape, AllAxes(rank))));
  }
  return trace.objects.Tuple(grids);
}

constexpr Binding kCreationBindings[] = {
    {"empty", New<Contents::kNothing>},
    {"zeros", New<Contents::kZeros>},
    {"ones", New<Contents::kOnes>},
    {"full", Full},
    {"ndarray", Ndarray},
    {"empty_like", NewLike<Contents::kNothing>},
    {"zeros_like", NewLike<Contents::kZeros>},
    {"ones_like", NewLike<Contents::kOnes>},
    {"full_like", FullLike},
    {"arange", Arange},
    {"linspace", Linspace},
    {"meshgrid", Meshgrid},
};

}  // namespace

void AddCreation(ModelTable& table) { AddBindings(table, kCreationBindings); }

}  // namespace suture::numpy
