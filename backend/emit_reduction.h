// The running result of a reduction, one per lane.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "backend/target.h"
#include "ir/op.h"

namespace suture {

// Keeps its state in allocas of the function's entry block, for the caller to promote.
class Total {
 public:
  // Starts at the identity. A float sum of many `steps` keeps track of its rounding errors.
  Total(llvm::IRBuilderBase& builder, const Target& target, Op op, DType dtype, int lanes, int64_t steps);

  // `x` may have more lanes than the total. `mask`, if any, says which count.
  void Add(llvm::Value* x, llvm::Value* mask);
  // A power of two of them, which are first combined in pairs.
  void AddAll(std::vector<llvm::Value*> terms);

  llvm::Value* OfEachLane() { return Convert(Corrected(), kept_as_, dtype_); }
  llvm::Value* OfAllLanes();

 private:
  llvm::AllocaInst* NewVariable(llvm::Value* initial);
  llvm::Value* Read(llvm::AllocaInst* variable);
  llvm::Value* Combine(DType dtype, llvm::Value* a, llvm::Value* b);
  llvm::Value* Fold(DType dtype, llvm::Value* vector, int lanes);
  llvm::Value* Corrected();
  llvm::Value* Convert(llvm::Value* value, DType from, DType to);

  llvm::IRBuilderBase& b_;
  const Target& target_;
  Op op_;
  DType dtype_;
  DType kept_as_;  // A long float32 sum is kept in float64, and a bool in a byte.
  llvm::AllocaInst* value_ = nullptr;
  llvm::AllocaInst* error_ = nullptr;  // What a long float64 sum has lost to rounding.
};

}  // namespace suture
