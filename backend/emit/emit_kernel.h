// A loop nest as an LLVM function with explicit vectors.
//
// The vector axis runs in steps that are several registers wide, so that long chains of instructions overlap, and
// then in narrow, partial ones over the rest. A value that does not vary along that axis stays a scalar.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <string>

#include "absl/types/span.h"
#include "backend/emit/emit_size.h"
#include "backend/target.h"
#include "ir/schedule/loop_nest.h"

namespace suture {

// Runs the units [begin, end) of `nest` where `builder` stands, which is not the function's entry block. `memories` has
// the address of each operand and row. It leaves allocas in the entry block, to be promoted.
void EmitLoopNest(llvm::IRBuilder<>& builder, const LoopNest& nest, const Target& target,
                  absl::Span<llvm::Value* const> memories, SymbolReader read_symbol, llvm::Value* begin,
                  llvm::Value* end);

// With the attributes that generated code needs, and an entry block that falls into a second, empty one.
llvm::Function& AddFunction(llvm::Module& module, const std::string& name, llvm::FunctionType* type,
                            const Target& target);

// Adds a function with the signature of KernelFunction.
void EmitKernel(llvm::Module& module, const std::string& name, const LoopNest& nest, const Target& target);

}  // namespace suture
