// Builds scalar loops, branches and run-time indices, for operations that no array primitive can express.
//
// A body may use only values and memory. Before the loop, get what it reads with ArrayBuilder::Read, and what it writes
// with ArrayBuilder::Flush. A body must add no check.
#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "frontend/tracer/state/trace.h"

namespace suture {

// A Variable is a mutable scalar, which lives in memory so that a loop can carry it.
class Variable {
 public:
  explicit Variable(Value initial) : memory_(initial.builder().Alloc(initial.dtype(), {}, {})) { Set(initial); }

  static Variable Unset(Builder& builder, DType dtype) { return {builder, dtype}; }

  Value memory() const { return memory_; }
  Value Get() const { return Load(memory_, {}, {}); }
  void Set(Value value) const { Store(memory_, {}, value); }

 private:
  Variable(Builder& builder, DType dtype) : memory_(builder.Alloc(dtype, {}, {})) {}

  Value memory_;
};

using Indices = absl::Span<const SymInt>;

// These loops count upward, and visit elements in row-major order.
void ForEachIndex(Trace& trace, const SymInt& count, absl::FunctionRef<void(const SymInt&)> body);
void ForEachElement(Trace& trace, const Shape& shape, absl::FunctionRef<void(Indices)> body);
// This loop also polls for Ctrl-C at intervals. It is for bodies that do more than move elements.
void ForEachElementWithPolls(Trace& trace, const Shape& shape, absl::FunctionRef<void(Indices)> body);
void If(Value condition, absl::FunctionRef<void()> body);

// Returns `x[indices]`, where the indices apply to the first axes. A value of rank 0 is returned as it is.
Value ElementOf(Value x, Indices indices);

// Binds a run-time count of rank 0 to a symbol, so that it can be an extent. It must not exceed `at_most`.
SymInt BindCount(Trace& trace, Value count, const SymInt& at_most);
// Wraps a negative index around from the end. Returns nullopt if the index is known to be out of range, and adds a
// run-time check if that is not known.
std::optional<SymInt> ResolvePosition(Trace& trace, const SymInt& extent, const SymInt& index);

}  // namespace suture
