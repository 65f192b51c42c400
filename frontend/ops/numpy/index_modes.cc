#include "frontend/ops/numpy/index_modes.h"

#include <algorithm>
#include <string>

namespace suture::numpy {

IndexMode ToIndexMode(Trace& trace, Object* mode) {
  const std::string name = ToText(trace, mode, "raise");
  if (name == "wrap") return IndexMode::kWrap;
  if (name == "clip") return IndexMode::kClip;
  if (name != "raise") Reject();
  return IndexMode::kRaise;
}

IndexArray ApplyMode(Trace& trace, const Operand& index, const SymInt& extent, IndexMode mode, bool counts_from_end) {
  if (!ExpectNonEmpty(trace.shapes(), extent)) Decline("an empty axis");
  if (mode == IndexMode::kRaise && counts_from_end && index.dtype != DType::kBool)
    return CheckedIndex(trace, Read(trace, index), extent);
  const Value wide = Read(trace, index, DType::kI64);
  const Value length = trace.values.SizeValue(extent);
  if (mode == IndexMode::kWrap) return {FloorRemainder(wide, length), false};
  if (mode == IndexMode::kClip) return {Maximum(Minimum(wide, length - 1), Like(wide, 0)), false};
  Expect(trace, All((wide >= 0) & (wide < length)));
  return {wide, false};
}

Operand ToIntegers(Trace& trace, Object* object) {
  if (TypeOf(trace, object) != &PyArray_Type && TypeOf(trace, object) != &PyRange_Type) {
    const Operand given = ToOperand(trace, object);
    if (IsInexact(given.dtype) && !IsEmpty(given.shape())) Decline("indices or counts that are not integers");
  }
  Operand integers = ToIndexArray(trace, object);
  if (integers.dtype == DType::kU64) Decline("indices or counts of dtype uint64");
  return integers;
}

std::vector<Value> Unravel(Value positions, const Shape& shape) {
  std::vector<Value> indices;
  for (int axis = Rank(shape) - 1; axis > 0; --axis) {
    const Value extent = SizeValue(positions.builder(), shape[axis]);
    const Value quotient = Apply(Op::kQuotient, {positions, extent});
    indices.push_back(positions - quotient * extent);
    positions = quotient;
  }
  indices.push_back(positions);
  std::ranges::reverse(indices);
  return indices;
}

AdvancedIndex IndexAlongAxis(Trace& trace, const Operand& x, Object* indices, int axis) {
  if (TypeOf(trace, indices) != &PyArray_Type) DeclineObject(trace, indices);
  const Operand given = ToOperand(trace, indices);
  if (!IsInteger(given.dtype) || given.rank() != x.rank()) Reject();
  AdvancedIndex index{x};
  for (int other : AllAxes(x.rank())) {
    Shape shape(x.rank(), 1);
    shape[other] = x.shape()[other];
    index.indices.push_back(
        other == axis ? given : ArrayFromValue(trace, trace.builder().Index(shape, AlongAxis(other, x.rank()))));
  }
  return index;
}

}  // namespace suture::numpy
