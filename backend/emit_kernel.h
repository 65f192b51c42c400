// A loop nest as an LLVM function with explicit vectors.
//
// The vector axis runs in steps that are several registers wide, so that long chains of instructions overlap, and
// then in narrow, partial ones over the rest. A value that does not vary along that axis stays a scalar.
#pragma once

#include <string>

#include "backend/target.h"
#include "ir/loop_nest.h"

namespace llvm {
class Module;
}

namespace suture {

// Adds a function with the signature of KernelFunction.
void EmitKernel(llvm::Module& module, const std::string& name, const LoopNest& nest, const Target& target);

}  // namespace suture
