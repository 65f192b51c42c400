#include "frontend/ops/loops.h"

#include <utility>
#include "ir/arrays/views.h"
#include "ir/graph/counted_loop.h"

namespace suture {
namespace {

constexpr Range kAnyCount{0, kLargestSymbol};
constexpr int64_t kTurnsPerChunk = 1 << 16;

void ForEachFrom(Trace& trace, const Shape& shape, Shape& indices, absl::FunctionRef<void(Indices)> body) {
  if (indices.size() == shape.size()) return body(indices);
  ForEachIndex(trace, shape[indices.size()], [&](const SymInt& index) {
    indices.push_back(index);
    ForEachFrom(trace, shape, indices, body);
    indices.pop_back();
  });
}

}  // namespace

void ForEachIndex(Trace& trace, const SymInt& count, absl::FunctionRef<void(const SymInt&)> body) {
  ShapeEnv& shapes = trace.shapes();
  const Assumptions outside = shapes.assumptions();
  const auto bind = [&](Value counter, int64_t typical) {
    return trace.values.BindSize(counter, kAnyCount, typical, "index");
  };
  ForEachIndex(trace.builder(), count, count.Evaluate(shapes.hints()), bind, [&](const SymInt& index) {
    if (!index.is_constant()) shapes.Assume(index < count);
    body(index);
  });
  // A single iteration runs on every path, so what it has checked still holds.
  if (count != 1) shapes.set_assumptions(outside);
}

void ForEachElement(Trace& trace, const Shape& shape, absl::FunctionRef<void(Indices)> body) {
  Shape indices;
  if (!IsEmpty(shape)) ForEachFrom(trace, shape, indices, body);
}

// The last axis is strip-mined, since a poll in each iteration would keep the body's state out of registers.
void ForEachElementWithPolls(Trace& trace, const Shape& shape, absl::FunctionRef<void(Indices)> body) {
  if (shape.empty() || IsEmpty(shape)) return ForEachElement(trace, shape, body);
  Shape chunks = shape;
  chunks.back() = FloorDiv(shape.back() + (kTurnsPerChunk - 1), kTurnsPerChunk);
  ForEachElement(trace, chunks, [&](Indices chunk) {
    trace.builder().Add({.op = Op::kPoll});
    Shape indices(chunk.begin(), chunk.end());
    const SymInt first = chunk.back() * kTurnsPerChunk;
    ForEachIndex(trace, Min(shape.back() - first, kTurnsPerChunk), [&](const SymInt& turn) {
      indices.back() = first + turn;
      body(indices);
    });
  });
}

void If(Value condition, absl::FunctionRef<void()> body) {
  Builder& builder = condition.builder();
  const int after = builder.NewLabel();
  JumpUnless(condition, after);
  body();
  builder.Control(Op::kLabel, after);
}

Value ElementOf(Value x, Indices indices) {
  if (x.rank() == 0) return x;
  const Shape whole = x.shape();
  const Shape shape(whole.begin() + std::ssize(indices), whole.end());
  IndexMap map;
  for (const SymInt& index : indices) map.push_back({Strides(shape.size()), index});
  for (const Affine& rest : IdentityMap(Rank(shape))) map.push_back(rest);
  return View(x, shape, std::move(map));
}

SymInt BindCount(Trace& trace, Value count, const SymInt& at_most) {
  ShapeEnv& shapes = trace.shapes();
  const SymInt size = trace.values.BindSize(count, kAnyCount, (at_most.Evaluate(shapes.hints()) + 1) / 2, "count");
  if (!size.is_constant()) shapes.Assume(size <= at_most);
  if (const std::optional<int> symbol = size.AsSymbol()) trace.interrupts.NoteCount(*symbol, at_most);
  return size;
}

std::optional<SymInt> ResolvePosition(Trace& trace, const SymInt& extent, const SymInt& index) {
  ShapeEnv& shapes = trace.shapes();
  if (shapes.IsBacked(index) && shapes.IsBacked(extent)) return ResolveIndex(shapes, extent, index);
  const std::optional<bool> counts_from_start = shapes.TryDecide(index >= 0);
  if (counts_from_start == true) return shapes.Expect(index < extent) ? std::optional(index) : std::nullopt;
  if (counts_from_start == false)
    return shapes.Expect(index + extent >= 0) ? std::optional(index + extent) : std::nullopt;
  const Value given = trace.values.SizeValue(index);
  const Value length = trace.values.SizeValue(extent);
  const Value wrapped = Select(given < 0, given + length, given);
  if (!shapes.Prove(index < extent) || !shapes.Prove(index + extent >= 0))
    trace.exits.Check(Cast(wrapped, DType::kU64) < Cast(length, DType::kU64));
  SymInt position = trace.values.BindSize(wrapped, kAnyCount, extent.Evaluate(shapes.hints()) / 2, "index");
  shapes.Assume(position < extent);
  return position;
}

}  // namespace suture
