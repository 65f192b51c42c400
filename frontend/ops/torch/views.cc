// Lowers the operators that return views.
#include <algorithm>
#include <tuple>
#include <utility>

#include "frontend/ops/loops.h"
#include "frontend/ops/picks.h"
#include "frontend/ops/torch/lowering.h"

namespace suture::torch {
namespace {

// Infers the extent that is given as -1.
Shape InferShape(const OperatorCall& call, const char* name, const SymInt& count) {
  Shape shape = call.Sizes(name);
  SymInt* unknown = nullptr;
  SymInt known = 1;
  for (SymInt& extent : shape) {
    if (unknown == nullptr && call.shapes.DecideOr(Equal(extent, -1), false)) {
      unknown = &extent;
    } else {
      known = known * (extent = call.Extent(extent));
    }
  }
  if (unknown != nullptr) {
    Require(known != 0);
    const SymInt::Division exact =
        known.terms().size() + (known.constant() != 0 ? 1 : 0) == 1 ? count.DivideTerms(known) : SymInt::Division{0, 1};
    *unknown = call.Extent(exact.rest == 0 ? exact.quotient : FloorDiv(count, known));
  }
  Require(call.shapes.Expect(Equal(ElementCount(shape), count)));
  return shape;
}

// `view` is `source` in another shape. This gives its axes of extent 1 the strides that PyTorch would.
Array AsReshapeOf(const Array& source, const Array& view) {
  const bool is_copy = view.storage != source.storage;
  return WithUnitStrides(view, AllAxes(view.rank()), is_copy || source.rank() == 0 ? 1 : source.strides().back());
}

Array Viewed(const OperatorCall& call, const Array& x) {
  std::optional<Array> view = ReshapeView(call.shapes, x, InferShape(call, "size", ElementCount(x.shape)));
  if (!view) throw Unsupported();
  return AsReshapeOf(x, *view);
}

// If the reshape copies, autograd does not treat the result as a view.
Tensors Reshape(const OperatorCall& call) {
  const Tensor& x = call["self"];
  const Array view = Reshaped(call, x.array, InferShape(call, "shape", ElementCount(x.array.shape)));
  return {{.array = AsReshapeOf(x.array, view),
           .is_view = true,
           .sharing = view.storage == x.array.storage ? x.sharing
                      : call.is_tracked()             ? Sharing::kHistory
                                                      : Sharing::kVersion}};
}

Array Expand(const OperatorCall& call, const Array& x) {
  Shape shape = call.Sizes("size");
  const int added = Rank(shape) - x.rank();
  Require(added >= 0);
  for (int axis : AllAxes(Rank(shape))) {
    const bool keeps = axis >= added && call.shapes.DecideOr(Equal(shape[axis], -1), false);
    shape[axis] = keeps ? x.shape[axis - added] : call.Extent(shape[axis]);
  }
  Require(BroadcastsTo(call.shapes, x.shape, shape));
  return x.rank() > 0 ? WithUnitStrides(Stretched(x, shape), AllAxes(added)) : Broadcast(x, shape);
}

Array Permuted(const OperatorCall& call, const Array& x) {
  const Axes axes = call.DistinctAxes("dims", x.rank());
  Require(std::ssize(axes) == x.rank());
  return Permute(x, axes);
}

Array Transposed(const OperatorCall& call, const Array& x) {
  const int first = call.Axis("dim0", x.rank());
  const int second = call.Axis("dim1", x.rank());
  Axes axes = AllAxes(x.rank());
  if (first != second) std::swap(axes[first], axes[second]);
  return Permute(x, axes);
}

int ProperAxis(const OperatorCall& call, const char* name, const Array& x) {
  Require(x.rank() > 0);
  return call.Axis(name, x.rank());
}

Array Sliced(const OperatorCall& call, const Array& x) {
  const int axis = ProperAxis(call, "dim", x);
  const auto bound = [&](const char* name) -> std::optional<SymInt> {
    if (!call.Has(name)) return std::nullopt;
    SymInt given = call.Size(name);
    if (!given.is_constant()) return given;
    if (given.constant() >= kLargestSymbol) return x.shape[axis];
    return std::max(given.constant(), -kLargestSymbol);
  };
  const SymInt step = bound("step").value_or(1);
  Require(call.shapes.Expect(step > 0));
  const std::optional<SymInt> start = bound("start");
  Array view = Slice(x, axis, ResolveSlice(call.shapes, x.shape[axis], start, bound("end"), step));
  if (view.shape[axis] == 1 && step.is_constant() && step.constant() <= INT32_MAX)
    view.address.strides[axis] = x.strides()[axis] * step;
  return view;
}

Array Selected(const OperatorCall& call, const Array& x) {
  const int axis = ProperAxis(call, "dim", x);
  const std::optional<SymInt> position = ResolvePosition(call.trace, x.shape[axis], call.Size("index"));
  if (!position) throw Unsupported();
  return Pick(x, axis, *position);
}

Array Squeezed(const OperatorCall& call, const Array& x) {
  Axes axes;
  for (int axis : call.Has("dim") ? call.DistinctAxes("dim", x.rank()) : AllAxes(x.rank())) {
    if (axis < x.rank() && call.shapes.Decide(Equal(x.shape[axis], 1))) axes.push_back(axis);
  }
  std::ranges::sort(axes);
  return DropAxes(x, axes);
}

Array Unsqueezed(const OperatorCall& call, const Array& x) {
  const int axis = call.Axis("dim", x.rank() + 1);
  return WithUnitStrides(InsertAxes(x, {axis}), {axis});
}

Array Diagonal(const OperatorCall& call, const Array& x) {
  const int row = ProperAxis(call, "dim1", x);
  const int column = ProperAxis(call, "dim2", x);
  Require(row != column);
  const int64_t offset = call.Int("offset");
  const SymInt down = std::max<int64_t>(-offset, 0);
  const SymInt across = std::max<int64_t>(offset, 0);
  const SymInt length = Smaller(call.shapes, x.shape[row] - down, x.shape[column] - across);
  Shape shape = WithoutAxes(x.shape, {std::min(row, column), std::max(row, column)});
  shape.push_back(call.shapes.Decide(length > 0) ? call.Extent(length) : 0);
  Axes places;
  for (int axis = 0, next = 0; axis < x.rank(); ++axis)
    places.push_back(axis == row || axis == column ? x.rank() - 2 : next++);
  IndexMap map = MapAxes(places, Rank(shape));
  if (shape.back() != 0) std::tie(map[row].offset, map[column].offset) = std::pair(down, across);
  return x.View(shape, map);
}

Array Unfolded(const OperatorCall& call, const Array& x) {
  const int axis = ProperAxis(call, "dimension", x);
  const SymInt length = call.Extent(call.Size("size"));
  const int64_t step = call.Int("step");
  Require(step > 0 && call.shapes.Expect(length <= x.shape[axis]));
  Shape shape = x.shape;
  shape[axis] = call.Extent(FloorDiv(x.shape[axis] - length, step) + 1);
  shape.push_back(length);
  IndexMap map = MapAxes(AllAxes(x.rank()), x.rank() + 1);
  map[axis].strides[axis] = step;
  map[axis].strides.back() = 1;
  return x.View(shape, map);
}

// `as_strided` is supported only inside memory that is known to belong to the storage.
Array Restrided(const OperatorCall& call, const Array& x) {
  const Storage& storage = *x.storage;
  Array view = x.Restride(call.Sizes("size"), call.Sizes("stride"));
  Require(view.shape.size() == view.strides().size() && x.part == Part::kWhole &&
          !(call.Has("storage_offset") && storage.is_outside()));
  Require(
      IsDense(call.shapes, ArrayBuilder::Whole(*x.storage), AxesByStride(call.shapes, storage.shape, storage.strides)));
  if (call.Has("storage_offset")) view.address.offset = call.Extent(call.Size("storage_offset"));
  SymInt last = view.address.offset;
  for (int axis : AllAxes(view.rank())) {
    view.shape[axis] = call.Extent(view.shape[axis]);
    last = last + call.Extent(view.strides()[axis]) * (view.shape[axis] - 1);
  }
  Require(IsEmpty(view.shape) || call.shapes.Expect(last < ElementCount(storage.shape)));
  return view;
}

// A storage has one dtype, so a view of another dtype is a frozen copy. It serves until the program writes to either
// tensor or lets the copy escape.
Tensors StandIn(const OperatorCall& call, const Tensor& viewed, Value contents) {
  const Axes order = AxesByStride(call.shapes, viewed.array.shape, viewed.array.strides());
  Require(IsDense(call.shapes, viewed.array, order) && !call.trace.builder().graph().inputs_may_alias &&
          !call.trace.is_forked);
  Axes own = order;
  if (contents.rank() < viewed.array.rank()) {
    own.erase(std::ranges::find(own, contents.rank()));
  } else {
    own.insert(own.end(), viewed.array.rank());
  }
  const Tensor copy = call.TensorFromValue(contents, own);
  copy.array.storage->is_frozen = viewed.array.storage->is_frozen = true;
  copy.array.storage->substitute_since = call.trace.UserStep();
  return {copy};
}

Tensors AsComplex(const OperatorCall& call) {
  const Tensor& x = call["self"];
  const Array& pairs = x.array;
  Require((pairs.dtype() == DType::kF32 || pairs.dtype() == DType::kF64) && pairs.rank() > 0 && !IsEmpty(pairs.shape) &&
          call.shapes.Decide(Equal(pairs.shape.back(), 2)) && pairs.strides().back() == 1 && pairs.address.offset == 0);
  const auto part = [&](int i) { return call.trace.arrays().Read(Pick(pairs, pairs.rank() - 1, i)); };
  return StandIn(call, x, Complex(part(0), part(1)));
}

Tensors AsReal(const OperatorCall& call) {
  Require(IsComplex(call["self"].array.dtype()));
  const Value z = call.Read(call["self"]);
  Shape shape = z.shape();
  shape.push_back(2);
  const Value is_real = z.builder().Index(shape, AlongAxis(z.rank(), z.rank() + 1)) == 0;
  return StandIn(call, call["self"], Select(is_real, AlongFirstAxes(Real(z), shape), AlongFirstAxes(Imag(z), shape)));
}

constexpr std::pair<const char*, Array (*)(const OperatorCall&, const Array&)> kViews[] = {
    {"alias", [](const OperatorCall&, const Array& x) { return x; }},
    {"as_strided", Restrided},
    {"diagonal", Diagonal},
    {"expand", Expand},
    {"permute", Permuted},
    {"select", Selected},
    {"slice", Sliced},
    {"squeeze", Squeezed},
    {"transpose", Transposed},
    {"unfold", Unfolded},
    {"unsqueeze", Unsqueezed},
    {"view.default", Viewed},
    {"_reshape_alias", Viewed},
};

}  // namespace

Array Reshaped(const OperatorCall& call, const Array& array, const Shape& shape) {
  if (std::optional<Array> view = ReshapeView(call.shapes, array, shape)) return *std::move(view);
  return call.TensorFromValue(call.trace.arrays().Read(array)).array.Restride(shape, RowMajorStrides(shape));
}

void AddViews(Rules& rules) {
  for (const auto& [name, view] : kViews)
    rules[name] = [view](const OperatorCall& call) {
      return Tensors{ViewOf(call["self"], view(call, call["self"].array))};
    };
  const auto detached = [](const Tensor& x, Array view) {
    view.is_detached = true;
    return Tensors{{.array = std::move(view), .is_view = true, .sharing = std::max(x.sharing, {Sharing::kVersion})}};
  };
  rules["detach"] = [=](const OperatorCall& call) { return detached(call.Layout("self"), call.Layout("self").array); };
  rules["_unsafe_view"] = [=](const OperatorCall& call) {
    const Array view = Viewed(call, call["self"].array);
    return call.is_tracked() ? Tensors{ViewOf(call["self"], view)} : detached(call["self"], view);
  };
  rules.insert({{"reshape", Reshape}, {"view_as_complex", AsComplex}, {"view_as_real", AsReal}});
}

}  // namespace suture::torch
