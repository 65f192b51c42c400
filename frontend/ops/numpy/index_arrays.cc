// Models the functions that return arrays of indices.
#include <algorithm>
#include <vector>

#include "frontend/ops/numpy/functions.h"
#include "frontend/ops/numpy/index_modes.h"
#include "frontend/ops/selection.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

const Selection& NonzeroElements(Trace& trace, const Operand& x) {
  return SelectionOf(trace, Read(trace, x, DType::kBool));
}

// Stacks `columns` along a new last axis.
Operand SideBySide(Trace& trace, const std::vector<Value>& columns, const Axes& order) {
  Shape shape = columns[0].shape();
  shape.push_back(std::ssize(columns));
  if (columns.size() == 1) return ArrayFromValue(trace, AlongFirstAxes(columns[0], shape), shape, order);
  Operand table = Allocate(trace, DType::kI64, shape, order);
  for (int i = 0; i < std::ssize(columns); ++i)
    Write(trace, table.View(Pick(table.array, table.rank() - 1, i)), columns[i]);
  return table;
}

// NumPy returns the indices as interleaved views of one array. `order` is the memory order of each view.
Object* IndexTuple(Trace& trace, const std::vector<Value>& columns, Axes order) {
  order.push_back(columns[0].rank());
  const Operand table = SideBySide(trace, columns, order);
  Objects items;
  for (int i = 0; i < std::ssize(columns); ++i)
    items.push_back(ToObject(trace, Unwrap(trace, table.View(Pick(table.array, table.rank() - 1, i)))));
  return trace.objects.Tuple(items);
}

Object* NonzeroMethod(Trace& trace, const Arguments& arguments) {
  if (!arguments.keywords.empty()) Reject();
  return NonzeroModel(trace, arguments);
}

Object* FlatNonzero(Trace& trace, const Arguments& arguments) {
  const Operand x = Flattened(trace, ToArray(trace, Bind<1>(arguments, {"a"})[0]));
  return ToObject(trace, ArrayFromValue(trace, NonzeroElements(trace, x).positions[0]));
}

Object* ArgWhere(Trace& trace, const Arguments& arguments) {
  const Operand x = ToArray(trace, Bind<1>(arguments, {"a"})[0]);
  const Operand table = SideBySide(trace, NonzeroElements(trace, WithRank(x, 1)).positions, {1, 0});
  return ToObject(trace, x.rank() > 0 ? table : table.View(Slice(table.array, 1, {0, 0})));
}

Object* OpenMesh(Trace& trace, const Arguments& arguments) {
  if (!arguments.keywords.empty()) Reject();
  Objects items;
  for (Object* argument : arguments.positional) {
    Operand index = ToIndexArray(trace, argument);
    if (index.rank() != 1) Reject();
    if (index.dtype == DType::kBool) index = ArrayFromValue(trace, NonzeroElements(trace, index).positions[0]);
    Axes others = AllAxes(static_cast<int>(arguments.size()));
    others.erase(others.begin() + std::ssize(items));
    items.push_back(ToObject(trace, index.View(InsertAxes(index.array, others))));
  }
  return trace.objects.Tuple(items);
}

template <bool kIsUpper>
Object* TriangleIndices(Trace& trace, const Arguments& arguments) {
  const auto [n, k, m] = Bind<3>(arguments, {"n", "k=", "m="});
  const auto size = [&](Object* integer) {
    if (TypeOf(trace, integer) != &PyLong_Type) DeclineObject(trace, integer);
    return ToSize(trace, integer);
  };
  const auto extent = [&](Object* integer) {
    if (!trace.shapes().Expect(size(integer) >= 0)) Decline("a negative size");
    return ToExtent(trace, integer);
  };
  const Shape shape = {extent(n), extent(Given(trace, m) ? m : n)};
  RequireAllocatable(trace, shape);
  const Value above = trace.builder().Index(shape, {{-1, 1}, k != nullptr ? -size(k) : 0});
  Objects items;
  for (const Value& position : SelectionOf(trace, kIsUpper ? above >= 0 : above <= 0).positions)
    items.push_back(ToObject(trace, ArrayFromValue(trace, position)));
  return trace.objects.Tuple(items);
}

Object* DiagonalIndices(Trace& trace, const Arguments& arguments) {
  const auto [n, ndim] = Bind<2>(arguments, {"n", "ndim="});
  if (TypeOf(trace, n) != &PyLong_Type) DeclineObject(trace, n);
  const int64_t rank = IntegerOf(trace, ndim, 2);
  if (rank < 0 || rank > static_cast<int64_t>(kMostAxes)) Decline("this `ndim=`");
  const Shape shape = {ResolveRange(trace.shapes(), 0, ToSize(trace, n), 1).count};
  RequireAllocatable(trace, shape);
  return trace.objects.Tuple(
      Objects(rank, ToObject(trace, ArrayFromValue(trace, trace.builder().Index(shape, {{1}, 0})))));
}

bool IsColumnMajor(Trace& trace, Object* order) {
  const Order given = ToOrder(trace, order, Order::kC);
  if (given != Order::kC && given != Order::kF) Reject();
  return given == Order::kF;
}

Object* UnravelIndex(Trace& trace, const Arguments& arguments) {
  const auto [indices, requested, order] = Bind<3>(arguments, {"indices", "shape", "order="});
  Shape shape = ToShape(trace, requested);
  const Operand given = ToIntegers(trace, indices);
  if (shape.empty() || IsEmpty(given.shape())) Decline("no axes or no indices");
  const bool is_reversed = IsColumnMajor(trace, order);
  if (is_reversed) std::ranges::reverse(shape);
  std::vector<Value> columns =
      Unravel(ApplyMode(trace, given, ElementCount(shape), IndexMode::kRaise, false).value, shape);
  if (is_reversed) std::ranges::reverse(columns);
  return IndexTuple(trace, columns, IterationOrder(trace, {given}, given.rank()));
}

Object* RavelMultiIndex(Trace& trace, const Arguments& arguments) {
  const auto [multi_index, dims, mode, order] = Bind<4>(arguments, {"multi_index", "dims", "mode=", "order="});
  const Shape extents = ToShape(trace, dims);
  Operands indices;
  if (const Objects* items = PlainItems(trace, multi_index)) {
    for (Object* item : Objects(*items)) indices.push_back(ToIntegers(trace, item));
  } else {
    const Operand rows = ToIntegers(trace, multi_index);
    if (rows.rank() == 0 || !trace.shapes().Expect(Equal(rows.shape()[0], Rank(extents)))) Reject();
    for (int row : AllAxes(Rank(extents))) indices.push_back(rows.View(Pick(rows.array, 0, row)));
  }
  if (indices.size() != extents.size()) Reject();
  const Shape shape = CommonShape(trace, indices);
  if (extents.empty() || IsEmpty(shape)) Decline("no axes or no indices");
  const Strides strides = DenseStrides(extents, PlainOrder(Rank(extents), ToOrder(trace, order, Order::kC)));
  Value position = trace.values.SizeValue(0);
  for (int axis : AllAxes(Rank(extents))) {
    const Value index = ApplyMode(trace, indices[axis], extents[axis], ToIndexMode(trace, mode), false).value;
    position = position + Stretch(index, shape) * trace.values.SizeValue(strides[axis]);
  }
  return ToObject(trace,
                  Unwrap(trace, ArrayFromValue(trace, position, shape, IterationOrder(trace, indices, Rank(shape)))));
}

constexpr Binding kIndexArraysBindings[] = {
    {"nonzero", NonzeroModel},
    {"nonzero", NonzeroMethod, Binding::kMethod},
    {"flatnonzero", FlatNonzero},
    {"argwhere", ArgWhere},
    {"ix_", OpenMesh},
    {"triu_indices", TriangleIndices<true>},
    {"tril_indices", TriangleIndices<false>},
    {"diag_indices", DiagonalIndices},
    {"unravel_index", UnravelIndex},
    {"ravel_multi_index", RavelMultiIndex},
};

}  // namespace

void AddIndexArrays(ModelTable& table) { AddBindings(table, kIndexArraysBindings); }

Object* NonzeroModel(Trace& trace, const Arguments& arguments) {
  const Operand x = ToArray(trace, Bind<1>(arguments, {"a"})[0]);
  if (x.rank() == 0) Reject();
  return IndexTuple(trace, NonzeroElements(trace, x).positions, {0});
}

}  // namespace suture::numpy
