#include "frontend/ops/picks.h"

#include "frontend/ops/loops.h"
#include "ir/arrays/formulas.h"
#include "ir/arrays/reinterpret.h"
#include "ir/arrays/views.h"

namespace suture {
namespace {

SymInt BindClamped(Trace& trace, Value index, const SymInt& extent) {
  const Value clamped = Minimum(Cast(index, DType::kU64), SizeValue(trace.builder(), extent - 1, DType::kU64));
  return trace.values.BindSize(clamped, {0, kLargestSymbol}, trace.shapes().Hint(extent) / 2, "index");
}

void Update(Value memory, const Array& target, absl::FunctionRef<Value(Value)> change) {
  if (target.viewed_as) {
    const Value old = JoinPieces(target, [&](const Array& piece) { return Load(memory, piece.shape, piece.address); });
    return SplitIntoPieces(target, Broadcast(change(old), target.shape),
                           [&](const Array& piece, Value bits) { Store(memory, piece.address, bits); });
  }
  const Array whole = target.Whole();
  const Value old = Load(memory, whole.shape, whole.address);
  const Value changed = target.part == Part::kWhole  ? change(old)
                        : target.part == Part::kReal ? Complex(change(Real(old)), Imag(old))
                                                     : Complex(Real(old), change(Imag(old)));
  Store(memory, whole.address, Broadcast(changed, whole.shape));
}

}  // namespace

Shape Picks::ResultShape() const {
  Shape result = shape;
  for (const SymInt& extent : Rest()) result.push_back(extent);
  return result;
}

Value FromStart(const IndexArray& index, const SymInt& extent) {
  const Value wide = Cast(index.value, DType::kI64);
  return index.may_be_negative ? Select(wide < 0, wide + SizeValue(wide.builder(), extent), wide) : wide;
}

Value AlongFirstAxes(Value x, const Shape& shape) { return View(x, shape, MapAxes(AllAxes(x.rank()), Rank(shape))); }

Value Gather(Trace& trace, const Picks& picks) {
  const Shape shape = picks.ResultShape();
  // After the bounds checks, an empty array can only give an empty result.
  if (IsEmpty(shape) || IsEmpty(picks.array.shape))
    return Broadcast(trace.builder().Constant(picks.array.dtype(), {}), shape);
  std::vector<Value> indices;
  for (const IndexArray& index : picks.indices) {
    const Value position = FromStart(index, picks.array.shape[indices.size()]);
    indices.push_back(AlongFirstAxes(Broadcast(position, picks.shape), shape));
  }
  for (int axis = Rank(picks.shape); axis < Rank(shape); ++axis)
    indices.push_back(trace.builder().Index(shape, AlongAxis(axis, Rank(shape))));
  return Gather(trace.arrays().Read(picks.array), indices);
}

void Scatter(Trace& trace, const Picks& picks, const Axes& order, Value values, Combine combine) {
  trace.CountArrayOperation();
  if (IsEmpty(picks.shape) || IsEmpty(picks.array.shape)) return;
  Shape loops;
  for (int axis : order) loops.push_back(picks.shape[axis]);
  const Value memory = trace.arrays().Flush(*picks.array.storage);
  ForEachElement(trace, loops, [&](Indices turns) {
    Shape at(turns.size());
    for (size_t i = 0; i < turns.size(); ++i) at[order[i]] = turns[i];
    Array target = picks.array;
    for (const IndexArray& index : picks.indices) {
      const IndexArray one{ElementOf(Broadcast(index.value, picks.shape), at), index.may_be_negative};
      target = Pick(target, 0, BindClamped(trace, FromStart(one, target.shape[0]), target.shape[0]));
    }
    Update(memory, target, [&](Value old) { return combine(old, ElementOf(values, at)); });
  });
  trace.arrays().NoteStore(*picks.array.storage);
}

}  // namespace suture
