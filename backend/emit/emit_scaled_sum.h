// A sum of floats that cannot overflow midway, for use where a faster sum has.
//
// Its terms are scaled down and added in float64 with their rounding errors, so the result overflows only if the exact
// sum does.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backend/target.h"

namespace suture {

// It keeps its state in allocas of the function's entry block, for the caller to promote.
class ScaledSum {
 public:
  // If `is_across_lanes`, all lanes make one result. Otherwise each lane has its own.
  ScaledSum(llvm::IRBuilderBase& builder, int lanes, bool is_across_lanes);

  // `x` may have more lanes than the sum. `mask`, unless it is null, says which of them count.
  // Where `x` is not finite, `spare` stands in for it, unless that is null.
  void Add(llvm::Value* x, llvm::Value* spare, llvm::Value* mask);
  // Whether each result has had a term that is not finite, so that further terms would be of no use.
  llvm::Value* IsLost();
  struct Result {
    llvm::Value* mended;  // It is `fast`, except where only the scaled sum is finite.
    llvm::Value* spare;   // It is still scaled down.
  };
  // `fast` is the same sum, added in another way.
  Result Mend(llvm::Value* fast);

 private:
  llvm::Value* Read(llvm::AllocaInst* variable);

  llvm::IRBuilderBase& b_;
  int lanes_;
  bool is_across_lanes_;
  llvm::AllocaInst* value_;
  llvm::AllocaInst* error_;
};

// Whether any lane of `x` is infinite or NaN. The test leaves the processor's status as it is.
llvm::Value* EmitAnyNotFinite(llvm::IRBuilderBase& builder, llvm::Value* x);

// Whether the processor's status shows an overflow, which infinities and NaNs among the operands do not cause.
llvm::Value* EmitHasOverflowed(llvm::IRBuilderBase& builder, const Target& target);

}  // namespace suture
