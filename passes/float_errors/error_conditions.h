// The conditions under which an operation has an error, as values of the graph.
#pragma once

#include <optional>

#include "absl/types/span.h"
#include "ir/graph/builder.h"

namespace suture {

// Says for each element whether it has `error`. Operands have the shape of the result, or rank 0. It gives nothing if
// the rule has no such error.
std::optional<Value> ErrorCondition(ErrorRule rule, FloatError error, Value result, absl::Span<const Value> operands);

// The errors that are possible in an operation, given those of its operands that are constants. `op` is the primitive
// that the operation is, if it is one.
FloatErrors PossibleErrors(ErrorRule rule, std::optional<Op> op, absl::Span<const Value> operands);

// Gives a real number that is NaN, infinite or zero where `x` is.
Value Magnitude(Value x);

}  // namespace suture
