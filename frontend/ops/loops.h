// Scalar loops, branches and run-time positions, for operations that no array primitive can say.
//
// A body works with values and memory alone: take what it reads with ArrayBuilder::Read, and what it writes with
// ArrayBuilder::Flush, before the loop. It must add no check.
#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "frontend/tracer/state/trace.h"

namespace suture {

// A value of rank 0 that changes.
class Variable {
 public:
  explicit Variable(Value initial) : memory_(initial.builder().Alloc(initial.dtype(), {}, {})) { Set(initial); }

  Value Get() const { return Load(memory_, {}, {}); }
  void Set(Value value) const { Store(memory_, {}, value); }

 private:
  Value memory_;
};

using Indices = absl::Span<const SymInt>;

// In ascending, or row-major, order.
void ForEachIndex(Trace& trace, const SymInt& count, absl::FunctionRef<void(const SymInt&)> body);
void ForEachElement(Trace& trace, const Shape& shape, absl::FunctionRef<void(Indices)> body);
// This lets Ctrl-C end the run every so many turns. It is for loops that do more than move elements.
void ForEachElementWithPolls(Trace& trace, const Shape& shape, absl::FunctionRef<void(Indices)> body);
void If(Value condition, absl::FunctionRef<void()> body);

// The part of `x` at these indices of its first axes. A value of rank 0 is its own element.
Value ElementOf(Value x, Indices indices);

// A count of rank 0, which is no more than `at_most`, as an extent.
SymInt BindCount(Trace& trace, Value count, const SymInt& at_most);
// Counts a negative index from the end. Nothing if it is known to be out of range; if that is not known, it is checked.
std::optional<SymInt> ResolvePosition(Trace& trace, const SymInt& extent, const SymInt& index);

}  // namespace suture
