// Conversions of float16, which registers hold as its bits in an `i16`. They take scalars or vectors.
#pragma once

#include "backend/target.h"

namespace llvm {
class IRBuilderBase;
class Value;
}  // namespace llvm

namespace suture {

// To `float`.
llvm::Value* EmitFromHalf(llvm::IRBuilderBase& builder, const Target& target, llvm::Value* bits);
// From `float` or `double`, rounding once.
llvm::Value* EmitToHalf(llvm::IRBuilderBase& builder, const Target& target, llvm::Value* x);

// The same between bfloat16 and float.
llvm::Value* EmitFromBfloat(llvm::IRBuilderBase& builder, llvm::Value* bits);
llvm::Value* EmitToBfloat(llvm::IRBuilderBase& builder, llvm::Value* x);

}  // namespace suture
