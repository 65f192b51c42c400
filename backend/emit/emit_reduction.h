// Emits the accumulator of a reduction, which holds one partial result for each lane.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "backend/target.h"
#include "ir/schedule/loop_nest.h"

namespace suture {

// A ReductionAccumulator keeps its state in allocas in the function's entry block, which the caller must promote.
class ReductionAccumulator {
 public:
  struct Terms {
    int lanes;
    bool are_across_lanes;  // If true, all lanes are combined into one result. Otherwise each lane has its own.
    int64_t steps;          // A float sum of many steps compensates for its rounding errors.
    llvm::Value* are_few;   // This `i1` says whether a result has fewer terms than kShortestReorderedSum.
  };

  // Initialises the accumulator to the reduction's identity.
  ReductionAccumulator(llvm::IRBuilderBase& builder, const Target& target, const Instruction& reduction,
                       const Terms& terms);

  // Accumulates `x`, which may have more lanes than the accumulator. `mask`, unless it is null, says which lanes count.
  void Add(llvm::Value* x, llvm::Value* mask);
  // Combines `terms` pairwise, and accumulates the result. Their number must be a power of two.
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
  DType kept_as_;  // A float32 product or long sum accumulates in float64, and a bool in a byte.

  // `value_` combines the terms in any order, and `in_order_` one after another. If both exist, `are_few` chooses
  // between them.
  llvm::AllocaInst* value_ = nullptr;
  llvm::AllocaInst* in_order_ = nullptr;
  llvm::AllocaInst* error_ = nullptr;  // This holds what a long float64 sum has lost to rounding.
  // This is the product of the zeros, infinities and NaNs among the factors, and of the signs of the other factors.
  llvm::AllocaInst* special_ = nullptr;
};

// Knuth's two-sum gives exactly what was dropped when `x + y` was rounded to `sum`.
llvm::Value* EmitRoundingError(llvm::IRBuilderBase& builder, llvm::Value* x, llvm::Value* y, llvm::Value* sum);

}  // namespace suture
