// Represents and lowers overflow checks on scalar integer arithmetic, for which NumPy gives a warning.
//
//   check_overflow(add, x, y, flag)      =>      if sadd.with.overflow(x, y) overflows, which is rare:
//                                                  *flag = 1
//
// A check is an opaque call until it is lowered, so that a loop's checks can be found after the loop has been
// optimised.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstrTypes.h>

#include <optional>

namespace suture {

// A check sets the byte at `flag` if `x opcode y` wraps around.
struct OverflowCheck {
  llvm::Instruction::BinaryOps opcode;  // It is Add, Sub or Mul.
  bool is_signed;
  llvm::Value* x;
  llvm::Value* y;
  llvm::Value* flag;

  static std::optional<OverflowCheck> Of(const llvm::Instruction& instruction);
  void Emit(llvm::IRBuilderBase& builder) const;
  llvm::Value* EmitWraps(llvm::IRBuilderBase& builder) const;
};

// Returns the TBAA tag of accesses to error flags, which tells LLVM that no array aliases them.
llvm::MDNode* ErrorFlagTag(llvm::LLVMContext& context);

// Splits the block at `before`, and inserts a rare branch there that sets `flag` if `condition` holds.
void SetErrorFlagIf(llvm::Value* condition, llvm::Value* flag, llvm::Instruction* before);

// Replaces each check with a branch on one of LLVM's `with.overflow` intrinsics.
void LowerOverflowChecks(llvm::Function& function);

}  // namespace suture
