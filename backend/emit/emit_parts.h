// Handles complex values in registers, where a complex vector is a struct of two vectors: the real parts and the
// imaginary parts. These functions treat that struct, a plain vector and a scalar alike.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "absl/functional/function_ref.h"

namespace suture {

inline llvm::Value* JoinParts(llvm::IRBuilderBase& builder, llvm::Value* real, llvm::Value* imag) {
  llvm::Value* empty = llvm::PoisonValue::get(llvm::StructType::get(real->getType(), imag->getType()));
  return builder.CreateInsertValue(builder.CreateInsertValue(empty, real, 0), imag, 1);
}

// Returns the real part for 0 and the imaginary part for 1. A value that is not complex is returned as it is.
inline llvm::Value* PartOf(llvm::IRBuilderBase& builder, llvm::Value* value, unsigned part) {
  return value->getType()->isStructTy() ? builder.CreateExtractValue(value, part) : value;
}

// Applies `function` to each part of a complex value, or to any other value.
inline llvm::Value* MapParts(llvm::IRBuilderBase& builder, llvm::Value* value,
                             absl::FunctionRef<llvm::Value*(llvm::Value*)> function) {
  if (!value->getType()->isStructTy()) return function(value);
  llvm::Value* real = function(PartOf(builder, value, 0));
  return JoinParts(builder, real, function(PartOf(builder, value, 1)));
}

inline llvm::Value* Splat(llvm::IRBuilderBase& builder, int lanes, llvm::Value* scalar) {
  return MapParts(builder, scalar, [&](llvm::Value* part) { return builder.CreateVectorSplat(lanes, part); });
}

}  // namespace suture
