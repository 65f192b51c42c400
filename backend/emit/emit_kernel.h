// Emits a loop nest as LLVM IR with explicit vectors.
//
// The main loop along the vector axis takes *wide* steps of several registers, so that long dependence chains overlap.
// The remainder takes *narrow* steps of at most one register, masked where they are partial. A value that does not vary
// along that axis stays a scalar.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <string>

#include "absl/types/span.h"
#include "backend/emit/emit_size.h"
#include "backend/target.h"
#include "ir/schedule/loop_nest.h"

namespace suture {

// Emits code for the units [begin, end) of `nest` at the builder's insertion point, which must not be in the function's
// entry block. `memories` has the address of each operand and row. The caller promotes the allocas that this leaves in
// the entry block.
void EmitLoopNest(llvm::IRBuilder<>& builder, const LoopNest& nest, const Target& target,
                  absl::Span<llvm::Value* const> memories, SymbolReader read_symbol, llvm::Value* begin,
                  llvm::Value* end);

// Adds a function with the attributes that generated code needs. Its entry block falls into a second, empty block.
llvm::Function& AddFunction(llvm::Module& module, const std::string& name, llvm::FunctionType* type,
                            const Target& target);

// Adds a function with the signature of KernelFunction.
void EmitKernel(llvm::Module& module, const std::string& name, const LoopNest& nest, const Target& target);

}  // namespace suture
