// Builds the graph values that test whether an operation has had an error.
#pragma once

#include <optional>

#include "absl/types/span.h"
#include "ir/graph/builder.h"

namespace suture {

// Returns a bool for each element that says whether it has `error`, or nullopt if the rule has no such error. The
// operands must have the shape of the result, or rank 0.
std::optional<Value> ErrorCondition(ErrorRule rule, FloatError error, Value result, absl::Span<const Value> operands);

// Returns the errors that an operation can have, given its constant operands. If the operation is a single primitive,
// `op` names it.
FloatErrors PossibleErrors(ErrorRule rule, std::optional<Op> op, absl::Span<const Value> operands);

// Returns the larger magnitude of the real and imaginary parts, which is NaN, infinite or zero wherever `x` is.
Value LargestPart(Value x);

}  // namespace suture
