#include "backend/llvm_passes/overflow_checks.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <string>
#include <utility>
#include <vector>

namespace suture {
namespace {

using llvm::Instruction;
using llvm::Value;

// The name of a check function is this prefix, followed by the bit width of its operands.
constexpr const char* kNamePrefix = "check_overflow.";

}  // namespace

std::optional<OverflowCheck> OverflowCheck::Of(const Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  if (call == nullptr || !call->getCalledOperand()->getName().starts_with(kNamePrefix)) return std::nullopt;
  const auto number = [&](unsigned i) { return llvm::cast<llvm::ConstantInt>(call->getArgOperand(i))->getZExtValue(); };
  return OverflowCheck{static_cast<Instruction::BinaryOps>(number(0)), number(1) != 0, call->getArgOperand(2),
                       call->getArgOperand(3), call->getArgOperand(4)};
}

void OverflowCheck::Emit(llvm::IRBuilderBase& builder) const {
  llvm::Type* type = x->getType();
  const llvm::FunctionCallee function = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
      kNamePrefix + std::to_string(type->getIntegerBitWidth()), builder.getVoidTy(), builder.getInt32Ty(),
      builder.getInt1Ty(), type, type, builder.getPtrTy());
  llvm::CallInst* call =
      builder.CreateCall(function, {builder.getInt32(opcode), builder.getInt1(is_signed), x, y, flag});
  call->setOnlyAccessesInaccessibleMemory();
  call->setDoesNotThrow();
  call->addFnAttr(llvm::Attribute::WillReturn);
  // Merging two calls could turn the opcode and signedness into phis, and Of needs them to be constants.
  call->setCannotMerge();
}

Value* OverflowCheck::EmitWraps(llvm::IRBuilderBase& builder) const {
  namespace intrinsic = llvm::Intrinsic;
  intrinsic::ID checked = is_signed ? intrinsic::ssub_with_overflow : intrinsic::usub_with_overflow;
  if (opcode == Instruction::Add) checked = is_signed ? intrinsic::sadd_with_overflow : intrinsic::uadd_with_overflow;
  if (opcode == Instruction::Mul) checked = is_signed ? intrinsic::smul_with_overflow : intrinsic::umul_with_overflow;
  return builder.CreateExtractValue(builder.CreateBinaryIntrinsic(checked, x, y), 1);
}

llvm::MDNode* ErrorFlagTag(llvm::LLVMContext& context) {
  llvm::MDBuilder metadata(context);
  llvm::MDNode* type = metadata.createTBAAScalarTypeNode("error flags", metadata.createTBAARoot("memory"));
  return metadata.createTBAAStructTagNode(type, type, 0);
}

void SetErrorFlagIf(Value* condition, Value* flag, Instruction* before) {
  llvm::LLVMContext& context = before->getContext();
  llvm::IRBuilder<> rare(llvm::SplitBlockAndInsertIfThen(condition, before->getIterator(), /*Unreachable=*/false,
                                                         llvm::MDBuilder(context).createUnlikelyBranchWeights()));
  rare.CreateStore(rare.getInt8(1), flag)->setMetadata(llvm::LLVMContext::MD_tbaa, ErrorFlagTag(context));
}

void LowerOverflowChecks(llvm::Function& function) {
  std::vector<std::pair<Instruction*, OverflowCheck>> checks;
  for (Instruction& instruction : llvm::instructions(function)) {
    if (const std::optional<OverflowCheck> check = OverflowCheck::Of(instruction))
      checks.emplace_back(&instruction, *check);
  }
  for (const auto& [call, check] : checks) {
    llvm::IRBuilder<> builder(call);
    SetErrorFlagIf(check.EmitWraps(builder), check.flag, call);
    call->eraseFromParent();
  }
}

}  // namespace suture
