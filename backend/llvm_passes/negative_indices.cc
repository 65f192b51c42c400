#include "backend/llvm_passes/negative_indices.h"

#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/IR/ProfDataUtils.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <optional>
#include <vector>

namespace suture {
namespace {

using llvm::Instruction;
using llvm::Value;

struct CheckedIndex {
  llvm::SelectInst* wrapped;
  llvm::ICmpInst* is_in_bounds;
};

bool TestsSign(Value* condition, Value* index) {
  const auto* test = llvm::dyn_cast<llvm::ICmpInst>(condition);
  return test != nullptr && test->getPredicate() == llvm::ICmpInst::ICMP_SLT && test->getOperand(0) == index &&
         llvm::PatternMatch::match(test->getOperand(1), llvm::PatternMatch::m_Zero());
}

// Finds a bounds check of a wrapped index at the end of `block`. Only the branch of a check has branch weights.
std::optional<CheckedIndex> FindCheckedIndex(llvm::BasicBlock& block) {
  auto* branch = llvm::dyn_cast<llvm::BranchInst>(block.getTerminator());
  if (branch == nullptr || !llvm::hasBranchWeightMD(*branch)) return std::nullopt;
  auto* test = llvm::dyn_cast<llvm::ICmpInst>(branch->getCondition());
  if (test == nullptr || test->getPredicate() != llvm::ICmpInst::ICMP_ULT) return std::nullopt;
  auto* wrapped = llvm::dyn_cast<llvm::SelectInst>(test->getOperand(0));
  if (wrapped == nullptr || !wrapped->getType()->isIntegerTy() || wrapped->getNextNode() != test ||
      test->getParent() != &block || !TestsSign(wrapped->getCondition(), wrapped->getFalseValue()))
    return std::nullopt;
  return CheckedIndex{wrapped, test};
}

void MoveOutOfLine(const CheckedIndex& checked) {
  const auto [wrapped, is_in_bounds] = checked;
  Value* given = wrapped->getFalseValue();
  Value* extent = is_in_bounds->getOperand(1);
  llvm::BasicBlock* usual = wrapped->getParent();
  llvm::IRBuilder<> builder(wrapped);
  // An extent is never negative, but the program's own arithmetic may match the same pattern with a negative bound.
  Value* limit =
      builder.CreateBinaryIntrinsic(llvm::Intrinsic::smax, extent, llvm::ConstantInt::get(extent->getType(), 0));
  Instruction* end_of_rare = llvm::SplitBlockAndInsertIfThen(
      builder.CreateICmpUGE(given, limit), wrapped->getIterator(), /*Unreachable=*/false,
      llvm::MDBuilder(usual->getContext()).createUnlikelyBranchWeights());
  builder.SetInsertPoint(is_in_bounds->getNextNode());
  const auto move = [&](Instruction* rare_value, Value* usual_value) {
    rare_value->moveBefore(end_of_rare);
    llvm::PHINode* either = builder.CreatePHI(rare_value->getType(), 2);
    rare_value->replaceAllUsesWith(either);
    either->addIncoming(usual_value, usual);
    either->addIncoming(rare_value, end_of_rare->getParent());
  };
  move(wrapped, given);
  move(is_in_bounds, builder.getTrue());
  is_in_bounds->setOperand(0, wrapped);
}

}  // namespace

bool WrapIndicesOutOfLine(llvm::Function& function, llvm::FunctionAnalysisManager& analyses) {
  auto& evolution = analyses.getResult<llvm::ScalarEvolutionAnalysis>(function);
  std::vector<CheckedIndex> found;
  for (llvm::BasicBlock& block : function) {
    const std::optional<CheckedIndex> checked = FindCheckedIndex(block);
    if (checked && evolution.containsAddRecurrence(evolution.getSCEV(checked->wrapped->getFalseValue())))
      found.push_back(*checked);
  }
  for (const CheckedIndex& checked : found) MoveOutOfLine(checked);
  return !found.empty();
}

}  // namespace suture
