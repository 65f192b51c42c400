// The running result of a scan.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backend/target.h"
#include "ir/graph/op.h"

namespace suture {

// Keeps its state in an alloca of the function's entry block, for the caller to promote.
class Prefix {
 public:
  // With `lanes`, each lane has a scan of its own. With 0, one scan runs through the lanes of vector after vector.
  Prefix(llvm::IRBuilderBase& builder, const Target& target, Op op, DType dtype, int lanes);

  // The results for the next elements.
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
