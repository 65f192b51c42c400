// Emits a float sum that cannot overflow midway. A kernel falls back on it where the faster, plain sum has overflowed.
//
// The terms are scaled down and added in float64 with compensation, so the result overflows only if the exact sum does.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backend/target.h"

namespace suture {

// A ScaledSum keeps its state in allocas in the function's entry block, which the caller must promote.
class ScaledSum {
 public:
  // If `is_across_lanes`, all lanes make one result. Otherwise each lane has its own.
  ScaledSum(llvm::IRBuilderBase& builder, int lanes, bool is_across_lanes);

  // Accumulates `x`, which may have more lanes than the sum. `mask`, unless it is null, says which lanes count. Where
  // `x` is not finite, `spare` is added instead, unless it is null. Spares are already scaled (sum_overflow.h).
  void Add(llvm::Value* x, llvm::Value* spare, llvm::Value* mask);
  // Emits the test of whether every result has had a term that is not finite, so that further terms would be of no use.
  llvm::Value* IsLost();
  struct Result {
    llvm::Value* mended;  // This equals `fast`, except in lanes where only the scaled sum is finite.
    llvm::Value* spare;   // This is the sum while it is still scaled down.
  };
  // Finishes the sum. `fast` is the plain sum of the same terms.
  Result Mend(llvm::Value* fast);

 private:
  llvm::Value* Read(llvm::AllocaInst* variable);

  llvm::IRBuilderBase& b_;
  int lanes_;
  bool is_across_lanes_;
  llvm::AllocaInst* value_;
  llvm::AllocaInst* error_;
};

// Emits the test of whether any lane of `x` is infinite or NaN. The test sets none of the processor's status flags.
llvm::Value* EmitAnyNotFinite(llvm::IRBuilderBase& builder, llvm::Value* x);

// Emits a read of the processor's overflow flag, which infinities and NaNs among the operands do not set.
llvm::Value* EmitHasOverflowed(llvm::IRBuilderBase& builder, const Target& target);

}  // namespace suture
