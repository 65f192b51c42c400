// Emits the running result of a scan, such as a cumulative sum.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backend/target.h"
#include "ir/graph/op.h"

namespace suture {

// A ScanAccumulator keeps its state in an alloca in the function's entry block, which the caller must promote.
class ScanAccumulator {
 public:
  // If `lanes` is positive, each lane has its own scan. If it is 0, one scan runs through the lanes of successive
  // vectors.
  ScanAccumulator(llvm::IRBuilderBase& builder, const Target& target, Op op, DType dtype, int lanes);

  // Takes the next elements, and returns the scan's value at each of them.
  llvm::Value* Advance(llvm::Value* x);

 private:
  llvm::Value* Combine(llvm::Value* a, llvm::Value* b);
  llvm::Value* InOrder(llvm::Value* x, llvm::Value*& carried);
  llvm::Value* ByDoubling(llvm::Value* x, llvm::Value*& carried);

  llvm::IRBuilderBase& b_;
  const Target& target_;
  Op op_;
  DType dtype_;
  llvm::Value* identity_;
  llvm::AllocaInst* carried_;
};

}  // namespace suture
