// Checks of scalar integer arithmetic for overflow, of which NumPy warns.
//
// A check is an opaque call until it is lowered, so that a loop's checks can be found after the loop has been
// optimised.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstrTypes.h>

#include <optional>

namespace suture {

// It sets the byte at `flag` if `x opcode y` wraps around.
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

// The tag tells a driver's optimiser that no array shares memory with the flags of errors.
llvm::MDNode* ErrorFlagTag(llvm::LLVMContext& context);

// Splits the block of `before`, which goes on in a new one.
void SetErrorFlagIf(llvm::Value* condition, llvm::Value* flag, llvm::Instruction* before);

// Turns each check into a branch on the processor's own test.
void LowerOverflowChecks(llvm::Function& function);

}  // namespace suture
