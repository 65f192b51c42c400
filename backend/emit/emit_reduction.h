// The running result of a reduction, one per lane.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "backend/target.h"
#include "ir/schedule/loop_nest.h"

namespace suture {

// Keeps its state in allocas of the function's entry block, for the caller to promote.
class Total {
 public:
  struct Terms {
    int lanes;
    bool are_across_lanes;  // All lanes then make one result. Otherwise each lane has its own.
    int64_t steps;          // A float sum of many steps keeps track of its rounding errors.
    llvm::Value* are_few;   // Whether a result has fewer terms than kShortestReorderedSum.
  };

  // Starts at the identity.
  Total(llvm::IRBuilderBase& builder, const Target& target, const Instruction& reduction, const Terms& terms);

  // `x` may have more lanes than the total. `mask`, if any, says which count.
  void Add(llvm::Value* x, llvm::Value* mask);
  // A power of two of them, which are first combined in pairs.
  void AddAll(std::vector<llvm::Value*> terms);

  llvm::Value* Result();

 private:
  void AddInOrder(llvm::Value* x, llvm::Value* mask, int count);
  void AddInOrderIf(llvm::Value* condition, llvm::Value* x, llvm::Value* mask, int count);
  void AddInOrderIfFew(llvm::Value* x, llvm::Value* mask);
  void AddToLanes(llvm::Value* x);
  llvm::Value* Reordered();
  llvm::Value* OverLanes(DType dtype, llvm::Value* vector);
  llvm::AllocaInst* NewVariable(DType dtype, int lanes);
  llvm::Value* Read(llvm::AllocaInst* variable);
  llvm::Value* Combine(DType dtype, llvm::Value* a, llvm::Value* b);
  llvm::Value* Fold(DType dtype, llvm::Value* vector, int lanes);
  llvm::Value* Corrected();
  llvm::Value* Convert(llvm::Value* value, DType from, DType to);

  llvm::IRBuilderBase& b_;
  const Target& target_;
  Op op_;
  DType dtype_;
  bool is_strict_;
  Terms terms_;
  DType kept_as_;  // A float32 product or long sum is kept in float64, and a bool in a byte.

  // The terms combined in any order, and combined one after another. If both exist, `are_few` chooses between them.
  llvm::AllocaInst* value_ = nullptr;
  llvm::AllocaInst* in_order_ = nullptr;
  llvm::AllocaInst* error_ = nullptr;  // What a long float64 sum has lost to rounding.
  // The product of the zeros, infinities and NaNs among the factors, and of the signs of the others.
  llvm::AllocaInst* special_ = nullptr;
};

// Knuth's two-sum gives exactly what was dropped when `x + y` was rounded to `sum`.
llvm::Value* EmitRoundingError(llvm::IRBuilderBase& builder, llvm::Value* x, llvm::Value* y, llvm::Value* sum);

}  // namespace suture
