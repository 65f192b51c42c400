// Emits transcendental functions as LLVM IR. Each is accurate to a few ULP, and gives C's results for special values.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "backend/target.h"
#include "ir/graph/op.h"

namespace llvm {
class IRBuilderBase;
class Value;
}  // namespace llvm

namespace suture {

// Emits `op`, which is of kind kMath or is `pow`, at the end of the builder's block, and may leave the builder in a
// later block. The operands share one type: float, double, or a vector of them with any power-of-two length. An
// element's result does not depend on that length, nor on the other lanes.
llvm::Value* EmitMath(llvm::IRBuilderBase& builder, const Target& target, Op op,
                      absl::Span<llvm::Value* const> operands);

// Emits a strict node, by calling the C library's own function.
llvm::Value* EmitStrictMath(llvm::IRBuilderBase& builder, const Target& target, Op op,
                            absl::Span<llvm::Value* const> operands);

// Returns the address of a library function that EmitMath, or LLVM's lowering of an intrinsic, calls. Returns null for
// an unknown name.
void* FindMathSymbol(const std::string& name);

}  // namespace suture
