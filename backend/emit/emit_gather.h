// Emits loads from addresses that depend on data.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backend/target.h"
#include "ir/graph/dtype.h"

namespace suture {

// Loads `base[offsets]`, where `offsets` is a scalar or a vector. The load is not masked, so the offsets of inactive
// lanes must be in bounds too.
llvm::Value* EmitGather(llvm::IRBuilderBase& builder, const Target& target, DType dtype, llvm::Value* base,
                        llvm::Value* offsets);

}  // namespace suture
