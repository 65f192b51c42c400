// Defines each elementwise primitive on single elements. Constant folding and the reference evaluator use this, and
// generated code is tested against it.
#pragma once

#include "absl/types/span.h"
#include "ir/graph/dtype.h"
#include "ir/graph/op.h"

namespace suture {

// `operand` is the dtype of the last operand.
Scalar ApplyToScalars(Op op, DType operand, DType result, absl::Span<const Scalar> operands);

}  // namespace suture
