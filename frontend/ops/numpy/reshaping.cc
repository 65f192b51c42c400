// Models the functions that rearrange the axes of one array. The result is a view wherever NumPy's is.
#include <utility>

#include "frontend/ops/numpy/functions.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

// Rewrites `x.reshape(2, 3)` as `x.reshape((2, 3))`.
Arguments GatherTrailing(Trace& trace, Arguments arguments) {
  if (arguments.size() > 2) {
    arguments.positional = {arguments[0], trace.objects.Tuple(arguments.WithoutFirst().positional)};
  }
  return arguments;
}

// One extent may be negative, and is then inferred from the number of elements.
Shape ToNewShape(Trace& trace, Object* requested, const SymInt& count) {
  ShapeEnv& shapes = trace.shapes();
  Shape shape;
  std::optional<size_t> unknown;
  for (Object* item : OneOrMany(trace, requested)) {
    const SymInt extent = ToSize(trace, item);
    const bool is_unknown = !shapes.Expect(extent >= 0);
    if (is_unknown && std::exchange(unknown, shape.size())) Reject();
    shape.push_back(is_unknown ? 1 : shapes.SpecializeZeroOrOne(extent));
  }
  RequireAllocatable(trace, shape);
  if (unknown) {
    if (!ExpectNonEmpty(shapes, ElementCount(shape))) Reject();
    shape[*unknown] = shapes.SpecializeZeroOrOne(FloorDiv(count, ElementCount(shape)));
  }
  if (!shapes.Expect(Equal(ElementCount(shape), count))) Reject();
  return shape;
}

// Whether merging the axes of a strided array makes a copy depends on which extents are 1. Those that follow a loop's
// index often are in some turn, so each case gets a path of its own, on which the extent is a constant.
void ForkOnUnits(ShapeEnv& shapes, Array& array, Shape& target) {
  if (array.strides() == RowMajorStrides(array.shape)) return;
  for (const int axis : AllAxes(array.rank())) {
    const SymInt extent = array.shape[axis];
    if (shapes.IsBacked(extent) || !shapes.Decide(Equal(extent, 1))) continue;
    array = Slice(array, axis, {0, 1});
    std::ranges::replace(target, extent, SymInt(1));
  }
}

Object* ReshapeFunction(Trace& trace, const Arguments& arguments) {
  const auto [a, requested, order, copy] = Bind<4>(arguments, {"a", "/", "shape", "order=", "*", "copy="});
  DeclineIfGiven(trace, copy, "copy");
  if (IsNone(trace, requested)) DeclineObject(trace, requested);
  const Operand x = ToArray(trace, a);
  Shape shape = ToNewShape(trace, requested, ElementCount(x.shape()));
  const Order counting = ResolveAny(trace, x.array, ToOrder(trace, order, Order::kC));
  if (counting == Order::kKeep) Reject();
  if (counting == Order::kC) {
    const Operand reshaped = Reshape(trace, x, shape);
    return MethodResult(trace, a, reshaped.View(reshaped.array));  // Even after a copy, NumPy returns a view of it.
  }
  std::ranges::reverse(shape);
  return MethodResult(trace, a, Transposed(Reshape(trace, Transposed(x), shape)));
}

Object* ReshapeMethod(Trace& trace, const Arguments& arguments) {
  if (arguments.size() < 2) Reject();
  return ReshapeFunction(trace, GatherTrailing(trace, arguments));
}

// `ravel` returns a view only of a contiguous array, even where `reshape` could return one of a strided array.
template <bool kAlwaysCopies>
Object* Ravel(Trace& trace, const Arguments& arguments) {
  const auto [a, order] = Bind<2>(arguments, {"a", "order="});
  const Operand x = ToArray(trace, a);
  const Order counting = ResolveAny(trace, x.array, ToOrder(trace, order, Order::kC));
  const Axes axes = counting == Order::kKeep ? IterationOrder(trace, {x}, x.rank()) : PlainOrder(x.rank(), counting);
  const Operand ordered = x.View(Permute(x.array, axes));
  if (!kAlwaysCopies && IsContiguous(trace, ordered.array, Order::kC))
    return ToObject(trace, Flattened(trace, ordered));
  return ToObject(trace, CopyReshaped(trace, ordered, {ElementCount(x.shape())}));
}

Object* TransposeFunction(Trace& trace, const Arguments& arguments) {
  const auto [a, axes] = Bind<2>(arguments, {"a", "axes="});
  const Operand x = ToArray(trace, a);
  if (!Given(trace, axes)) return MethodResult(trace, a, Transposed(x));
  const Axes order = ToAxes(trace, OneOrMany(trace, axes), x.rank());
  if (std::cmp_not_equal(order.size(), x.rank())) Reject();
  return MethodResult(trace, a, x.View(Permute(x.array, order)));
}

Object* TransposeMethod(Trace& trace, const Arguments& arguments) {
  if (!arguments.keywords.empty()) Reject();
  return TransposeFunction(trace, GatherTrailing(trace, arguments));
}

Object* SwapAxesModel(Trace& trace, const Arguments& arguments) {
  const auto [a, first, second] = Bind<3>(arguments, {"a", "axis1", "axis2"});
  const Operand x = ToArray(trace, a);
  const int axis = ToAxis(trace, first, x.rank());
  return ToObject(trace, SwapAxes(x, axis, ToAxis(trace, second, x.rank())));
}

Object* SwapAxesMethod(Trace& trace, const Arguments& arguments) {
  if (!arguments.keywords.empty()) Reject();
  return SwapAxesModel(trace, arguments);
}

Object* MatrixTranspose(Trace& trace, const Arguments& arguments) {
  const Operand x = ToArray(trace, Bind<1>(arguments, {"x", "/"})[0]);
  return ToObject(trace, SwapAxes(x, NormalizeAxis(-2, x.rank()), x.rank() - 1));
}

Object* MoveAxis(Trace& trace, const Arguments& arguments) {
  const auto [a, source, destination] = Bind<3>(arguments, {"a", "source", "destination"});
  const Operand x = ToArray(trace, a);
  const Axes from = ToAxes(trace, OneOrMany(trace, source), x.rank());
  const Axes to = ToAxes(trace, OneOrMany(trace, destination), x.rank());
  if (from.size() != to.size()) Reject();
  Axes order(x.rank(), -1);
  for (size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (int axis : AllAxes(x.rank())) {
    if (std::ranges::count(from, axis) == 0) *std::ranges::find(order, -1) = axis;
  }
  return MethodResult(trace, a, x.View(Permute(x.array, order)));
}

Object* Squeeze(Trace& trace, const Arguments& arguments) {
  const auto [a, axis] = Bind<2>(arguments, {"a", "axis="});
  const Operand x = ToArray(trace, a);
  const auto is_unit = [&](int each) {
    const Condition condition = Equal(x.shape()[each], 1);
    return Given(trace, axis) ? trace.shapes().Expect(condition) : trace.shapes().Decide(condition);
  };
  Axes axes;
  if (Given(trace, axis)) {
    if (TypeOf(trace, axis) == &PyList_Type) Reject();
    if (x.rank() == 0) Decline("an axis of a 0-d array");
    axes = ToAxes(trace, OneOrMany(trace, axis), x.rank());
    if (!std::ranges::all_of(axes, is_unit)) Reject();
  } else {
    std::ranges::copy_if(AllAxes(x.rank()), std::back_inserter(axes), is_unit);
  }
  return MethodResult(trace, a, axes.empty() ? x : x.View(DropAxes(x.array, axes)));
}

Object* ExpandDims(Trace& trace, const Arguments& arguments) {
  const auto [a, axis] = Bind<2>(arguments, {"a", "axis"});
  const Operand x = ToArray(trace, a);
  const Objects added = OneOrMany(trace, axis);
  return ToObject(trace, x.View(InsertAxes(x.array, ToAxes(trace, added, x.rank() + static_cast<int>(added.size())))));
}

Object* Flipped(Trace& trace, const Operand& x, const Axes& axes) {
  Array array = x.array;
  for (int axis : axes) array = Slice(array, axis, {array.shape[axis] - 1, array.shape[axis], -1});
  return ToObject(trace, Unwrap(trace, x.View(array)));
}

Object* Flip(Trace& trace, const Arguments& arguments) {
  const auto [m, axis] = Bind<2>(arguments, {"m", "axis="});
  const Operand x = ToArray(trace, m);
  return Flipped(trace, x, Given(trace, axis) ? ToAxes(trace, OneOrMany(trace, axis), x.rank()) : AllAxes(x.rank()));
}

template <int kAxis>
Object* FlipAxis(Trace& trace, const Arguments& arguments) {
  const Operand x = ToArray(trace, Bind<1>(arguments, {"m"})[0]);
  return Flipped(trace, x, {NormalizeAxis(kAxis, x.rank())});
}

Object* BroadcastTo(Trace& trace, const Arguments& arguments) {
  const auto [array, requested, subok] = Bind<3>(arguments, {"array", "shape", "subok="});
  ToFlag(trace, subok);
  const Operand x = ToArray(trace, array);
  const Shape shape = ToShape(trace, requested);
  if (!BroadcastsTo(trace.shapes(), x.shape(), shape)) Reject();
  Operand view = x.View(Broadcast(x.array, shape));
  view.writeable = false;
  return ToObject(trace, view);
}

// NumPy's broadcast view accepts writes, with a warning, and the graph has no such array. A frozen copy serves for as
// long as the program only reads. If it writes to either array or lets the view escape, the call is left to NumPy.
Object* BroadcastArrays(Trace& trace, const Arguments& arguments) {
  ToFlag(trace, Bind<1>({{}, arguments.keywords}, {"subok="})[0]);
  Operands arrays;
  for (Object* argument : arguments.positional) arrays.push_back(ToArray(trace, argument));
  const Shape shape = CommonShape(trace, arrays);
  Objects results;
  for (Operand& x : arrays) {
    const auto is_same = [&](const SymInt& a, const SymInt& b) { return trace.shapes().Decide(Equal(a, b)); };
    if (!std::ranges::equal(x.shape(), shape, is_same)) {
      if (trace.builder().graph().inputs_may_alias) Decline("arguments that may share memory");
      const Operand copy = Copy(trace, x, x.dtype, Order::kKeep);
      copy.array.storage->is_frozen = x.array.storage->is_frozen = true;
      copy.array.storage->substitute_since = trace.UserStep();
      x = copy.View(Broadcast(copy.array, shape));
    }
    results.push_back(ToObject(trace, x));
  }
  return trace.objects.Tuple(std::move(results));
}

Object* SlidingWindows(Trace& trace, const Arguments& arguments) {
  const auto [a, window, axis, subok, writeable] =
      Bind<5>(arguments, {"x", "window_shape", "axis=", "*", "subok=", "writeable="});
  ToFlag(trace, subok);
  if (ToFlag(trace, writeable)) Decline("`writeable=True`");
  const Operand x = ToArray(trace, a);
  const Shape widths = ToShape(trace, window);
  Axes axes = Given(trace, axis) ? Axes() : AllAxes(x.rank());
  if (Given(trace, axis)) {
    for (Object* each : OneOrMany(trace, axis)) axes.push_back(ToAxis(trace, each, x.rank()));
  }
  if (axes.size() != widths.size()) Reject();
  Shape shape = x.shape();
  IndexMap map = MapAxes(AllAxes(x.rank()), x.rank() + Rank(widths));
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!trace.shapes().Expect(widths[i] <= shape[axes[i]])) Reject();
    shape[axes[i]] = trace.shapes().SpecializeZeroOrOne(shape[axes[i]] - widths[i] + 1);
    map[axes[i]].strides[shape.size()] = 1;
    shape.push_back(widths[i]);
  }
  Operand view = x.View(x.array.View(shape, map));
  view.writeable = false;
  return ToObject(trace, view);
}

template <int kRank>
Object* AtLeastModel(Trace& trace, const Arguments& arguments) {
  if (!arguments.keywords.empty()) Reject();
  Objects results;
  for (Object* a : arguments.positional) results.push_back(ToObject(trace, AtLeast(ToArray(trace, a), kRank)));
  return results.size() == 1 ? results[0] : trace.objects.Tuple(results);
}

constexpr Binding kReshapingBindings[] = {
    {"reshape", ReshapeFunction},
    {"reshape", ReshapeMethod, Binding::kMethod},
    {"ravel", Ravel<false>, Binding::kBoth},
    {"flatten", Ravel<true>, Binding::kMethod},
    {"transpose", TransposeFunction},
    {"transpose", TransposeMethod, Binding::kMethod},
    {"swapaxes", SwapAxesModel},
    {"swapaxes", SwapAxesMethod, Binding::kMethod},
    {"matrix_transpose", MatrixTranspose},
    {"moveaxis", MoveAxis},
    {"squeeze", Squeeze, Binding::kBoth},
    {"expand_dims", ExpandDims},
    {"flip", Flip},
    {"flipud", FlipAxis<0>},
    {"fliplr", FlipAxis<1>},
    {"broadcast_to", BroadcastTo},
    {"broadcast_arrays", BroadcastArrays},
    {"lib.stride_tricks.sliding_window_view", SlidingWindows},
    {"atleast_1d", AtLeastModel<1>},
    {"atleast_2d", AtLeastModel<2>},
    {"atleast_3d", AtLeastModel<3>},
};

}  // namespace

void AddReshaping(ModelTable& table) { AddBindings(table, kReshapingBindings); }

Operand Reshape(Trace& trace, const Operand& x, const Shape& shape) {
  Operand source = x;
  Shape target = shape;
  if (trace.is_in_loop && Rank(shape) < x.rank()) ForkOnUnits(trace.shapes(), source.array, target);
  const std::optional<Array> view = ReshapeView(trace.shapes(), source.array, target);
  return view ? x.View(*view) : CopyReshaped(trace, source, target);
}

Operand CopyReshaped(Trace& trace, const Operand& x, const Shape& shape) {
  if (const std::optional<Array> split = SplitAxes(trace.shapes(), x.array, shape)) {
    return ArrayFromValue(trace, trace.arrays().Read(*split));
  }
  Operand result = Allocate(trace, x.dtype, shape, AllAxes(Rank(shape)));
  Write(trace, result.View(result.array.Restride(x.shape(), RowMajorStrides(x.shape()))), Read(trace, x));
  return result;
}

Operand Transposed(const Operand& x) { return x.View(Permute(x.array, PlainOrder(x.rank(), Order::kF))); }

Operand SwapAxes(const Operand& x, int a, int b) {
  Axes order = AllAxes(x.rank());
  std::swap(order[a], order[b]);
  return x.View(Permute(x.array, order));
}

Operand AtLeast(const Operand& x, int rank) {
  if (rank < 3 || x.rank() >= 3) return WithRank(x, rank);
  return x.View(InsertAxes(WithRank(x, 2).array, {2}));
}

}  // namespace suture::numpy
