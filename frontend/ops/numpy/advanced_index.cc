#include "frontend/ops/numpy/advanced_index.h"

#include <algorithm>
#include <utility>

#include "frontend/ops/numpy/order.h"
#include "frontend/ops/selection.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/instances.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

bool IsMask(const Operand& index) { return index.dtype == DType::kBool; }
bool HasOnlyMask(const AdvancedIndex& index) { return index.indices.size() == 1 && IsMask(index.indices[0]); }

Operand IndicesOfRange(Trace& trace, Object* range) {
  const Recipe* made = range->As<Recipe>();
  const Objects bounds =
      made != nullptr ? made->args
                      : Objects{Field(trace, range, "start"), Field(trace, range, "stop"), Field(trace, range, "step")};
  const SymInt start = ToSize(trace, bounds[0]);
  const SymInt stop = ToSize(trace, bounds[1]);
  const Progression numbers = ResolveRange(trace.shapes(), start, stop, ToSize(trace, bounds[2]));
  RequireAllocatable(trace, {numbers.count});
  return ArrayFromValue(trace, trace.builder().Index({numbers.count}, {{numbers.step}, numbers.start}));
}

// The mask must match the axes of `shape` from `first` on, though NumPy lets an extent of 0 match any.
Value ReadFittingMask(Trace& trace, const Operand& mask, const Shape& shape, size_t first) {
  for (int axis : AllAxes(mask.rank())) {
    const SymInt& extent = mask.shape()[axis];
    if (extent != 0 && !trace.shapes().Expect(Equal(extent, shape[first + axis]))) Reject();
  }
  return Read(trace, mask);
}

// Maps each axis of `picks` to its axis in NumPy's result.
Axes ResultAxes(const AdvancedIndex& index, const Picks& picks) {
  Axes axes = AllAxes(Rank(picks.ResultShape()));
  std::rotate(axes.begin(), axes.begin() + index.place, axes.begin() + index.place + Rank(picks.shape));
  return axes;
}

// Returns the indices that affect NumPy's iteration order. A mask's positions always run forwards along one axis.
Operands IntegerIndices(const AdvancedIndex& index) {
  Operands integers = index.indices;
  std::erase_if(integers, IsMask);
  return integers;
}

// The axes of the indices are outermost in memory, wherever they are in the shape.
Axes MemoryOrder(Trace& trace, const AdvancedIndex& index, const Picks& picks) {
  const Shape rest = picks.Rest();
  const int rank = Rank(picks.shape);
  Axes order = ElementCount(rest) == 1 ? IterationOrder(trace, IntegerIndices(index), rank) : AllAxes(rank);
  const Strides strides(picks.array.strides().end() - Rank(rest), picks.array.strides().end());
  for (int axis : AxesByStride(trace.shapes(), rest, strides)) order.push_back(rank + axis);
  return order;
}

// Traces `x[mask] = value` as an elementwise select, if every selected position gets the same value.
bool TryWriteRepeated(Trace& trace, const AdvancedIndex& index, Value value) {
  const Operand& target = index.view;
  const Operand& mask = index.indices[0];
  const int after = target.rank() - mask.rank() - index.place;
  if (value.rank() > after) return false;
  const Value chosen = ReadFittingMask(trace, mask, target.shape(), 0);
  if (!BroadcastsTo(trace.shapes(), value.shape(), target.shape())) Reject();
  if (IsEmpty(mask.shape())) return true;
  Write(trace, target,
        Select(AlongFirstAxes(chosen, target.shape()), Stretch(value, target.shape()), Read(trace, target)));
  return true;
}

// Does the same for a value that is computed elementwise from what the mask selects.
bool TryWriteUncompacted(Trace& trace, const AdvancedIndex& index, Value values) {
  const Selection& selection = SelectionOf(trace, Read(trace, index.indices[0]));
  const std::optional<Value> whole = Uncompacted(trace, selection, values);
  if (!whole || IsEmpty(selection.mask.shape())) return false;
  const Operand target = index.view.View(selection.From(index.view.array).array);
  Write(trace, index.view, Select(AlongFirstAxes(selection.mask, target.shape()), *whole, Read(trace, target)));
  return true;
}

// For other subscripts NumPy first copies whatever overlaps the target. For a single mask it does not, so such a call
// is left to NumPy.
void RequireNoOverlap(Trace& trace, const AdvancedIndex& index, const Operand& source) {
  const Operand& mask = index.indices[0];
  if (MayShareMemory(trace, index.view, mask) && !SameElements(index.view.array, mask.array))
    Decline("a boolean mask that may share memory with its array");
  if (MayShareMemory(trace, index.view, source))
    Decline("a boolean mask and values that may share memory with the target");
}

}  // namespace

Operand ToIndexArray(Trace& trace, Object* object) {
  if (TypeOf(trace, object) == &PyRange_Type) return IndicesOfRange(trace, object);
  if (TypeOf(trace, object) == &PyBool_Type && !object->is_data()) Fix(trace, object);
  Operand index = ToArray(trace, object);
  if (TypeOf(trace, object) != &PyArray_Type && IsEmpty(index.shape()))
    return ArrayFromValue(trace, Broadcast(trace.values.SizeValue(0), index.shape()));
  if (IsInexact(index.dtype)) Reject();
  return index;
}

IndexArray CheckedIndex(Trace& trace, Value index, const SymInt& extent) {
  const IndexArray checked{index, IsSigned(index.dtype()) || index.dtype() == DType::kU64};
  const Value wide = Cast(index, DType::kI64);
  const Value fits = (wide >= trace.values.SizeValue(-extent)) & (wide < trace.values.SizeValue(extent));
  const Value all_fit = ReduceUnderMask(trace, Op::kMin, fits, AllAxes(fits.rank()));
  if (all_fit.AsConstant() == Scalar::FromInt(DType::kBool, 0)) Reject();
  trace.exits.Check(all_fit, /*may_wait=*/trace.shapes().RangeOf(extent).low > 0);
  return checked;
}

Picks ToPicks(Trace& trace, const AdvancedIndex& index) {
  const Shape& extents = index.view.shape();
  if (HasOnlyMask(index) && !IsEmpty(index.indices[0].shape()))
    return SelectionOf(trace, ReadFittingMask(trace, index.indices[0], extents, 0)).From(index.view.array);
  Picks picks{index.view.array};
  for (const Operand& each : index.indices) {
    if (IsMask(each)) {
      for (const Value& position :
           SelectionOf(trace, ReadFittingMask(trace, each, extents, picks.indices.size())).positions)
        picks.indices.push_back({position, false});
    } else {
      picks.indices.push_back({Read(trace, each)});
    }
    std::optional<Shape> wider = BroadcastShapes(trace.shapes(), picks.shape, picks.indices.back().value.shape());
    if (!wider) Reject();
    picks.shape = *std::move(wider);
  }
  RequireAllocatable(trace, picks.ResultShape());
  for (size_t axis = 0; axis < picks.indices.size() && !IsEmpty(picks.shape); ++axis) {
    IndexArray& each = picks.indices[axis];
    if (each.may_be_negative) each = CheckedIndex(trace, each.value, extents[axis]);
  }
  return picks;
}

Axes VisitingOrder(Trace& trace, const AdvancedIndex& index, const Picks& picks, const std::optional<Operand>& source) {
  const int rank = Rank(picks.shape);
  if ((picks.indices.size() == 1 && rank == 1) || ElementCount(picks.Rest()) != 1) return AllAxes(rank);
  Operands voters = IntegerIndices(index);
  if (voters.size() < index.indices.size()) voters.push_back(Allocate(trace, DType::kI64, {picks.shape.back()}, {0}));
  if (source) {
    const Axes axes = ResultAxes(index, picks);
    const int result_rank = static_cast<int>(axes.size());
    const Array stretched = InsertAxes(source->array, AllAxes(result_rank - source->rank()));
    voters.push_back(source->View(DropAxes(stretched, Axes(axes.begin() + rank, axes.end()))));
  }
  for (int axis : AllAxes(rank)) {
    const auto runs = [&](int direction) {
      return std::ranges::any_of(voters, [&](const Operand& x) {
        const SymInt stride = Normalize(Broadcast(x.array, picks.shape).address, picks.shape).strides[axis];
        return trace.shapes().DecideOr(stride * direction > 0, trace.shapes().Hint(stride) * direction > 0);
      });
    };
    // NumPy would iterate backwards along this axis.
    if (runs(-1) && !runs(1)) Decline("several axes or arrays of indices, whose strides are negative");
  }
  return IterationOrder(trace, voters, rank);
}

Value AlignWithPicks(Trace& trace, const AdvancedIndex& index, const Picks& picks, Value value) {
  if (value.rank() == 0) return value;
  const Axes axes = ResultAxes(index, picks);
  const Shape shape = picks.ResultShape();
  Shape result(shape.size());
  Axes places(shape.size());
  for (int axis : AllAxes(Rank(shape))) {
    result[axes[axis]] = shape[axis];
    places[axes[axis]] = axis;
  }
  if (!BroadcastsTo(trace.shapes(), value.shape(), result)) Reject();
  return View(Broadcast(value, result), shape, MapAxes(places, Rank(shape)));
}

void WritePicks(Trace& trace, const Picks& picks, const Axes& order, Value values, Combine combine) {
  if (MayOverlapItself(trace.shapes(), *picks.array.storage)) Decline("a target whose elements may share memory");
  Scatter(trace, picks, order, values, combine);
}

Operand ReadAdvanced(Trace& trace, const AdvancedIndex& index) {
  const Picks picks = ToPicks(trace, index);
  const Axes axes = ResultAxes(index, picks);
  const Value picked = Gather(trace, picks);
  Shape shape(axes.size());
  for (int axis : AllAxes(picked.rank())) shape[axes[axis]] = picked.shape()[axis];
  Axes order = MemoryOrder(trace, index, picks);
  for (int& axis : order) axis = axes[axis];
  return ArrayFromValue(trace, View(picked, shape, MapAxes(axes, Rank(shape))), shape, order);
}

void WriteAdvanced(Trace& trace, const AdvancedIndex& index, Object* value) {
  const DType dtype = index.view.dtype;
  Operand source = IsTupleOrList(trace, value) ? FromNested(trace, value, dtype) : ToOperand(trace, value);
  if (index.is_one_mask) {
    if (source.rank() > 1) Reject();
    RequireNoOverlap(trace, index, source);
  }
  const auto overlaps = [&](const Operand& x) { return MayShareMemory(trace, index.view, x); };
  if (!index.is_one_mask && IsBeforeNumpy2(3) &&
      (overlaps(source) || std::ranges::any_of(IntegerIndices(index), overlaps)))
    Decline("indices or values that may share memory with the target, which NumPy copies first only from 2.3 on");
  if (HasOnlyMask(index) && TryWriteRepeated(trace, index, Read(trace, source, dtype))) return;
  const Picks picks = ToPicks(trace, index);
  source = WithoutExcessAxes(source, Rank(picks.ResultShape()));
  const Value values = AlignWithPicks(trace, index, picks, Read(trace, source, dtype));
  if (HasOnlyMask(index) && TryWriteUncompacted(trace, index, values)) return;
  WritePicks(trace, picks, source.rank() == 0 ? AllAxes(Rank(picks.shape)) : VisitingOrder(trace, index, picks, source),
             values);
}

Operand WithoutExcessAxes(const Operand& source, int rank) {
  Axes excess;
  for (int axis = 0; axis < source.rank() - rank && source.shape()[axis] == 1; ++axis) excess.push_back(axis);
  return excess.empty() ? source : source.View(DropAxes(source.array, excess));
}

bool SameElements(const Array& a, const Array& b) {
  return a.storage == b.storage && a.part == b.part && a.viewed_as == b.viewed_as && a.shape == b.shape &&
         Normalize(a.address, a.shape) == Normalize(b.address, b.shape);
}

}  // namespace suture::numpy
