// Emits conversions to and from the 16-bit floats, which registers hold as their bits in an `i16`. Each function takes
// a scalar or a vector.
#pragma once

#include "backend/target.h"

namespace llvm {
class IRBuilderBase;
class Value;
}  // namespace llvm

namespace suture {

// Converts float16 to `float`.
llvm::Value* EmitFromHalf(llvm::IRBuilderBase& builder, const Target& target, llvm::Value* bits);
// Converts `float` or `double` to float16, and rounds only once.
llvm::Value* EmitToHalf(llvm::IRBuilderBase& builder, const Target& target, llvm::Value* x);

// EmitFromBfloat and EmitToBfloat convert between bfloat16 and `float`.
llvm::Value* EmitFromBfloat(llvm::IRBuilderBase& builder, llvm::Value* bits);
llvm::Value* EmitToBfloat(llvm::IRBuilderBase& builder, llvm::Value* x);

}  // namespace suture
