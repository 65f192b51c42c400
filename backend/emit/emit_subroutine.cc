#include "backend/emit/emit_subroutine.h"

#include <llvm/IR/MDBuilder.h>

#include <cstddef>

#include "ir/graph/subroutine.h"

namespace suture {
namespace {

llvm::Value* BytesPast(llvm::IRBuilderBase& b, llvm::Value* address, size_t bytes) {
  return b.CreateConstGEP1_64(b.getInt8Ty(), address, bytes);
}

}  // namespace

SubroutineCall::SubroutineCall(llvm::IRBuilderBase& entry, llvm::IRBuilderBase& b, llvm::Value* table, int callee,
                               int64_t operand_count)
    : entry_(entry), b_(b) {
  static_assert(offsetof(Subroutine, function) == 0);
  // Without a table, the subroutine is one that is never ready.
  llvm::Value* absent = entry.CreateAlloca(entry.getPtrTy());
  entry.CreateStore(llvm::ConstantPointerNull::get(entry.getPtrTy()), absent);
  subroutine_ =
      entry.CreateSelect(entry.CreateIsNull(table), absent, BytesPast(entry, table, callee * sizeof(Subroutine)));
  const uint64_t words = operand_count * sizeof(SubroutineOperand) / sizeof(int64_t);
  operands_ = entry.CreateAlloca(llvm::ArrayType::get(entry.getInt64Ty(), words));
}

void SubroutineCall::Pass(llvm::Value* data, const Shape& shape, const Strides& strides,
                          absl::FunctionRef<llvm::Value*(const SymInt&)> emit_size) {
  const auto store = [&](llvm::Value* word, size_t offset) {
    // LLVM cannot know that the subroutine only reads these, so it would store them again in each turn.
    llvm::IRBuilderBase& at = llvm::isa<llvm::Constant, llvm::AllocaInst>(word) ? entry_ : b_;
    at.CreateStore(word, BytesPast(at, operands_, bytes_passed_ + offset));
  };
  store(data->stripPointerCasts(), offsetof(SubroutineOperand, data));
  for (size_t axis = 0; axis < kMostSubroutineAxes; ++axis) {
    const bool is_own = axis < shape.size();
    store(emit_size(is_own ? shape[axis] : 1), offsetof(SubroutineOperand, shape) + axis * sizeof(int64_t));
    store(emit_size(is_own ? strides[axis] : 0), offsetof(SubroutineOperand, strides) + axis * sizeof(int64_t));
  }
  bytes_passed_ += sizeof(SubroutineOperand);
}

llvm::Value* SubroutineCall::LoadFunction() { return b_.CreateLoad(b_.getPtrTy(), subroutine_); }

llvm::Value* SubroutineCall::IsReady() { return b_.CreateIsNotNull(LoadFunction()); }

llvm::Value* SubroutineCall::CallIf(llvm::Value* is_ready) {
  llvm::BasicBlock* before = b_.GetInsertBlock();
  llvm::BasicBlock* calling = llvm::BasicBlock::Create(b_.getContext(), "", before->getParent());
  llvm::BasicBlock* after = llvm::BasicBlock::Create(b_.getContext(), "", before->getParent());
  b_.CreateCondBr(is_ready, calling, after, llvm::MDBuilder(b_.getContext()).createLikelyBranchWeights());
  b_.SetInsertPoint(calling);
  auto* type = llvm::FunctionType::get(b_.getInt8Ty(), {b_.getPtrTy(), b_.getPtrTy()}, false);
  llvm::CallInst* call = b_.CreateCall(type, LoadFunction(), {subroutine_, operands_});
  call->setDoesNotThrow();
  // Only the lowest bit of a returned bool is defined on all processors.
  llvm::Value* has_done = b_.CreateTrunc(call, b_.getInt1Ty());
  b_.CreateBr(after);
  b_.SetInsertPoint(after);
  llvm::PHINode* outcome = b_.CreatePHI(b_.getInt1Ty(), 2);
  outcome->addIncoming(b_.getFalse(), before);
  outcome->addIncoming(has_done, calling);
  return outcome;
}

}  // namespace suture
