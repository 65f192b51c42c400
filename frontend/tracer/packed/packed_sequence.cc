// Builds the operations of packed lists and deques.
#include "frontend/tracer/packed/packed_container.h"
#include "ir/arrays/formulas.h"
#include "ir/graph/counted_loop.h"

namespace suture {
namespace {

// A deque is moved to make this much room on its left, and to give up room once it has this much more than items.
constexpr int64_t kSpareRows = 64;

Value Half(Value natural) { return Apply(Op::kShiftRight, {natural, IntegerLike(natural, 1)}); }

}  // namespace

Value PackedContainer::PositionOf(Value index) const {
  const Value position = Select(index < 0, index + Length(), index);
  trace_.exits.Check(Cast(position, DType::kU64) < Cast(Length(), DType::kU64));
  return position;
}

Row PackedContainer::Range(Value position, Value count) const {
  return items_.Read(FromStart(position), BindNatural(trace_, count));
}

void PackedContainer::Move(Value from, Value to, Value count) const {
  items_.Write(to, items_.Read(from, BindNatural(trace_, count)));
}

void PackedContainer::Append(const Row& row) const {
  const Value length = Length();
  const Value longer = length + trace_.values.SizeValue(ElementCount(row[0].shape()));
  items_.Reserve(FromStart(longer));
  Set(length, row);
  length_.Set(longer);
}

void PackedContainer::AppendLeft(const Row& row) const {
  If(start_.Get() == 0, [&] {
    const Value room = Length() + kSpareRows;
    items_.Reserve(room + Length());
    Move(start_.Get(), room, Length());
    start_.Set(room);
  });
  start_.Set(start_.Get() - 1);
  length_.Set(Length() + 1);
  items_.Write(start_.Get(), row);
}

void PackedContainer::Insert(Value position, const Row& row) const {
  items_.Reserve(FromStart(Length() + 1));
  Move(FromStart(position), FromStart(position + 1), Length() - position);
  Set(position, row);
  length_.Set(Length() + 1);
}

void PackedContainer::Erase(Value position) const {
  Move(FromStart(position + 1), FromStart(position), Length() - position - 1);
  EraseLast();
}

void PackedContainer::EraseFirst() const {
  start_.Set(start_.Get() + 1);
  EraseLast();
  If(start_.Get() > 2 * Length() + 4 * kSpareRows, [&] {
    Move(start_.Get(), IntegerLike(Length(), 0), Length());
    start_.Set(IntegerLike(Length(), 0));
  });
}

void PackedContainer::SiftUp(Value top, Value position, const Row& row) const {
  const Variable hole(position);
  Repeat(trace_.builder(), [&](const LoopExit& exit) {
    exit.Unless(hole.Get() > top);
    const Value parent = Half(hole.Get() - 1);
    const Row above = At(parent);
    exit.Unless(IsLess(packing_.items, row, above));
    Set(hole.Get(), above);
    hole.Set(parent);
  });
  Set(hole.Get(), row);
}

// The hole sinks to a leaf along the lesser children, and the row then rises from there.
void PackedContainer::SiftDown(Value position, const Row& row) const {
  const Variable hole(position);
  const Value last = Length() - 1;
  Repeat(trace_.builder(), [&](const LoopExit& exit) {
    const Value left = 2 * hole.Get() + 1;
    exit.Unless(left <= last);
    const Value right = Minimum(left + 1, last);
    const Value child = Select(IsLess(packing_.items, At(left), At(right)), left, right);
    Set(hole.Get(), At(child));
    hole.Set(child);
  });
  SiftUp(position, hole.Get(), row);
}

// This is a merge sort from the bottom up, between the two halves of the memory of `order`.
void PackedContainer::SortInto(const PackedContainer& order, bool is_descending) const {
  const Columns& runs = order.items_;
  const Value length = Length();
  const Value zero = IntegerLike(length, 0);
  const SymInt count = BindNatural(trace_, length);
  runs.Reserve(2 * length + 1);
  runs.Write(zero, {trace_.builder().Index({count}, {{1}, 0})});
  const Variable width(zero + 1);
  const Variable source(zero);
  Repeat(trace_.builder(), [&](const LoopExit& sorted) {
    sorted.Unless(width.Get() < length);
    const Variable next(zero);
    Repeat(trace_.builder(), [&](const LoopExit& merged_all) {
      merged_all.Unless(next.Get() < length);
      const Value middle = Minimum(next.Get() + width.Get(), length);
      const Value end = Minimum(middle + width.Get(), length);
      const Variable left(next.Get());
      const Variable right(middle);
      Repeat(trace_.builder(), [&](const LoopExit& merged) {
        merged.Unless(next.Get() < end);
        const Value a = runs.Read(source.Get() + Minimum(left.Get(), end - 1))[0];
        const Value b = runs.Read(source.Get() + Minimum(right.Get(), end - 1))[0];
        const Value b_is_earlier = IsLess(packing_.items, At(is_descending ? a : b), At(is_descending ? b : a));
        const Value takes_b = (right.Get() < end) & ((left.Get() == middle) | b_is_earlier);
        runs.Write(length - source.Get() + next.Get(), {Select(takes_b, b, a)});
        left.Set(left.Get() + Cast(~takes_b, DType::kI64));
        right.Set(right.Get() + Cast(takes_b, DType::kI64));
        next.Set(next.Get() + 1);
      });
    });
    source.Set(length - source.Get());
    width.Set(2 * width.Get());
  });
  order.Move(source.Get(), zero, length);
  order.length_.Set(length);
}

}  // namespace suture
