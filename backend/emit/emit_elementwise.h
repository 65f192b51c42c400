// Emits the elementwise primitives as LLVM IR, with the meaning that ir/graph/scalar_ops.h gives them. None traps or is
// undefined for any operand, since the inactive lanes of a vector may hold anything.
#pragma once

#include "absl/types/span.h"
#include "backend/target.h"
#include "ir/graph/op.h"

namespace llvm {
class IRBuilderBase;
class Type;
class Value;
}  // namespace llvm

namespace suture {

// In registers a bool is `i1`, a narrow float is its bits, and a complex number is a struct of its parts.
llvm::Type* RegisterType(llvm::IRBuilderBase& builder, DType dtype);
// `like` is the type of the result: one element of `dtype`, or a vector of them.
llvm::Value* EmitConstant(llvm::Type* like, DType dtype, Scalar value);

// The operands are all scalars, or all vectors of one length. `operand` is the dtype of the last.
llvm::Value* EmitElementwise(llvm::IRBuilderBase& builder, const Target& target, Op op, DType operand, DType result,
                             absl::Span<llvm::Value* const> operands);

}  // namespace suture
