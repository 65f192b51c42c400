#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backend/target.h"
#include "ir/graph/dtype.h"

namespace suture {

// Loads the elements that `offsets`, a scalar or a vector, count from `base`. All must exist, those of inactive lanes
// too.
llvm::Value* EmitGather(llvm::IRBuilderBase& builder, const Target& target, DType dtype, llvm::Value* base,
                        llvm::Value* offsets);

}  // namespace suture
