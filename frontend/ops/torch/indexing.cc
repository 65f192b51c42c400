// Lowers gathers and scatters at tensors of indices and at masks. `_torch/decompositions/lookups.py` reduces the other
// lookups to these.
#include <algorithm>
#include <utility>

#include "frontend/ops/selection.h"
#include "frontend/ops/torch/lowering.h"

namespace suture::torch {
namespace {

struct Lookup {
  Picks picks;    // The indexed axes come first.
  Axes places;    // This maps each axis of `picks` to its axis in PyTorch's result.
  Tensors given;  // These are the tensors of indices.

  Shape ResultShape() const {
    Shape shape(places.size());
    for (size_t axis = 0; axis < places.size(); ++axis) shape[places[axis]] = picks.ResultShape()[axis];
    return shape;
  }
};

IndexArray Checked(const OperatorCall& call, Value index, const SymInt& extent) {
  const bool may_be_negative = !call.Flag("from_start");
  const Value wide = Cast(index, DType::kI64);
  const Value fits = (wide >= call.trace.values.SizeValue(may_be_negative ? -extent : 0)) &
                     (wide < call.trace.values.SizeValue(extent));
  if (!call.Flag("is_trusted"))
    call.trace.exits.Check(ReduceUnderMask(call.trace, Op::kMin, fits, AllAxes(fits.rank())));
  return {index, may_be_negative};
}

Lookup ToLookup(const OperatorCall& call) {
  const Array& x = call["self"].array;
  Lookup lookup;
  Axes order;
  int axis = 0;
  for (PyObject* item : call.Items("indices")) {
    Require(axis < x.rank());
    if (item == Py_None) {
      ++axis;
      continue;
    }
    const Array& index = lookup.given.emplace_back(call.TensorIn(item)).array;
    const Value value = call.trace.arrays().Read(index);
    if (index.dtype() == DType::kBool) {
      Require(index.rank() > 0 && !IsEmpty(index.shape) && axis + index.rank() <= x.rank());
      Require(
          SameShape(call.shapes, index.shape, Shape(x.shape.begin() + axis, x.shape.begin() + axis + index.rank())));
      for (const Value& position : SelectionOf(call.trace, value).positions) {
        lookup.picks.indices.push_back({position, false});
        order.push_back(axis++);
      }
    } else {
      Require((index.dtype() == DType::kI64 || index.dtype() == DType::kI32) && x.shape[axis] != 0);
      lookup.picks.indices.push_back(Checked(call, value, x.shape[axis]));
      order.push_back(axis++);
    }
    const std::optional<Shape> wider =
        BroadcastShapes(call.shapes, lookup.picks.shape, lookup.picks.indices.back().value.shape());
    if (!wider) throw Unsupported();
    lookup.picks.shape = *wider;
  }
  Require(!order.empty());
  const int place = order.back() - order.front() + 1 == std::ssize(order) ? order.front() : 0;
  for (int other : AllAxes(x.rank())) {
    if (std::ranges::count(order, other) == 0) order.push_back(other);
  }
  lookup.picks.array = Permute(x, order);
  lookup.places = AllAxes(Rank(lookup.picks.ResultShape()));
  std::rotate(lookup.places.begin(), lookup.places.begin() + place,
              lookup.places.begin() + place + Rank(lookup.picks.shape));
  return lookup;
}

// The source decides the memory order of its own axes, and the indices decide that of theirs.
Axes ResultOrder(const OperatorCall& call, const Lookup& lookup) {
  const Shape shape = lookup.ResultShape();
  const auto placed = [&](const Array& array, const Strides& strides, size_t first) {
    Strides all(shape.size());
    for (size_t i = 0; i < strides.size(); ++i) all[lookup.places[first + i]] = strides[i];
    return array.Restride(shape, all);
  };
  const Picks& picks = lookup.picks;
  const Strides& own = picks.array.strides();
  std::vector<Array> voters = {
      placed(picks.array, Strides(own.begin() + std::ssize(picks.indices), own.end()), picks.shape.size())};
  for (const Tensor& index : lookup.given) {
    if (index.array.dtype() != DType::kBool)
      voters.push_back(placed(index.array, Broadcast(index.array, picks.shape).strides(), 0));
  }
  return IterationOrder(call.shapes, voters, Rank(shape));
}

Tensors Index(const OperatorCall& call) {
  const Lookup lookup = ToLookup(call);
  const Shape shape = lookup.ResultShape();
  return {call.TensorFromValue(View(Gather(call.trace, lookup.picks), shape, MapAxes(lookup.places, Rank(shape))),
                               ResultOrder(call, lookup))};
}

// Traces `x[mask] = value` as an elementwise select, if the value is a scalar.
bool TryFillUnderMask(const OperatorCall& call, const Tensor& target, Value value) {
  const auto indices = call.Items("indices");
  if (indices.size() != 1 || indices[0] == Py_None || call.Flag("accumulate") || value.rank() != 0) return false;
  const Tensor& mask = call.TensorIn(indices[0]);
  const Shape& shape = target.array.shape;
  if (mask.array.dtype() != DType::kBool || mask.array.rank() > Rank(shape)) return false;
  Require(SameShape(call.shapes, mask.array.shape, Shape(shape.begin(), shape.begin() + mask.array.rank())));
  Write(call.probes, target, Select(AlongFirstAxes(call.Read(mask), shape), value, call.Read(target)), {mask});
  return true;
}

Tensors Put(const OperatorCall& call) {
  const Tensor& target = call["self"];
  const Operand source = call.OperandAt("values");
  const DType dtype = target.array.dtype();
  Require(IsOrdinary(dtype) && (source.tensor == nullptr || source.dtype == dtype));
  Value values = call.Read(source, dtype, true);
  if (TryFillUnderMask(call, target, values)) return {};
  Lookup lookup = ToLookup(call);
  const Shape shape = lookup.ResultShape();
  Require(BroadcastsTo(call.shapes, values.shape(), shape));
  if (values.rank() > 0) {
    Axes sources(shape.size());
    for (int axis : AllAxes(Rank(shape))) sources[lookup.places[axis]] = axis;
    values = View(Broadcast(values, shape), lookup.picks.ResultShape(), MapAxes(sources, Rank(shape)));
  }
  if (source.tensor != nullptr) lookup.given.push_back(*source.tensor);
  Require(std::ranges::none_of(lookup.given, [&](const Tensor& x) { return x.array.storage == target.array.storage; }));
  PrepareWrite(call.probes, target, lookup.given);
  call.probes.tracking.BreakIfTracked("a write at indices");
  call.probes.tracking.BeforeWrite(target, values);
  const bool accumulates = call.Flag("accumulate");
  Scatter(call.trace, lookup.picks, AllAxes(Rank(lookup.picks.shape)), values, [&](Value old, Value value) {
    return !accumulates ? value : dtype == DType::kBool ? old | value : old + value;
  });
  return {};
}

// Returns the indices of the nonzero elements, as one tensor for each axis.
Tensors Positions(const OperatorCall& call) {
  const Array& x = call.Layout("self").array;
  Require(x.rank() > 0 && !IsEmpty(x.shape));
  Tensors positions;
  for (const Value& each : SelectionOf(call.trace, Truth(call.trace.arrays().Read(x))).positions)
    positions.push_back(call.TensorFromValue(each));
  return positions;
}

}  // namespace

void AddIndexing(Rules& rules) { rules.insert({{"index", Index}, {"index_put_", Put}, {"positions", Positions}}); }

}  // namespace suture::torch
