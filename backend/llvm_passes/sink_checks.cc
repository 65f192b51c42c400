#include "backend/llvm_passes/sink_checks.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "backend/llvm_passes/overflow_checks.h"

namespace suture {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Value;

// Bounds are computed in floating point, so they need a margin for rounding.
constexpr double kSafeShareOfRange = 0.99;

// An Operand is a value that the loop uses, and an instruction before which it can be read whenever it is used.
struct Operand {
  Value* value;
  Instruction* place;
};

struct PlannedCheck {
  enum class Method : uint8_t { kExact, kBoundOfTotal, kBoundOfProduct };
  Instruction* call;
  OverflowCheck check;
  Method method = Method::kExact;
  std::vector<Value*> starts;     // A running total has these values before the loop.
  std::vector<Operand> operands;  // These are a product's factors, or what one iteration can add to a total.

  bool is_bounded() const { return method != Method::kExact; }
};

struct Plan {
  BasicBlock* preheader;
  BasicBlock* latch;
  BasicBlock* exit;
  std::vector<BasicBlock*> blocks;
  std::vector<PlannedCheck> checks;

  bool uses_bounds() const { return std::ranges::any_of(checks, &PlannedCheck::is_bounded); }
};

// Makes a plan only for a loop that is likely to be vectorised, since branches are cheaper in a scalar loop.
class Planner {
 public:
  Planner(const llvm::Loop& loop, llvm::ScalarEvolution& evolution, llvm::AAResults& aliases)
      : loop_(loop), evolution_(evolution), aliases_(aliases) {}

  std::optional<Plan> Run() {
    Plan plan{loop_.getLoopPreheader(), loop_.getLoopLatch(), loop_.getExitBlock(), loop_.getBlocks().vec()};
    if (!loop_.isInnermost() || !loop_.isLoopSimplifyForm() || plan.exit == nullptr ||
        loop_.getExitingBlock() != plan.latch)
      return std::nullopt;
    for (BasicBlock* block : plan.blocks) {
      for (Instruction& instruction : *block) {
        if (const std::optional<OverflowCheck> check = OverflowCheck::Of(instruction)) {
          plan.checks.push_back({&instruction, *check});
        } else if (llvm::isa<llvm::LoadInst, llvm::StoreInst>(instruction)) {
          accesses_.push_back(&instruction);
        } else if (instruction.mayReadOrWriteMemory()) {
          return std::nullopt;
        }
      }
    }
    const bool is_suitable =
        !plan.checks.empty() && evolution_.hasLoopInvariantBackedgeTakenCount(&loop_) && CarriesOnlyIntegers() &&
        std::ranges::all_of(plan.checks, [&](PlannedCheck& check) { return ChooseMethod(check); }) &&
        AreTurnsIndependent() && (!plan.uses_bounds() || CanRepeatChecks(plan));
    return is_suitable ? std::optional(std::move(plan)) : std::nullopt;
  }

 private:
  bool MovesEvenly(Value* value) {
    return evolution_.isSCEVable(value->getType()) &&
           evolution_.hasComputableLoopEvolution(evolution_.getSCEV(value), &loop_);
  }

  // Extends `values` with everything that the loop computes from them, except for checks.
  void AddDependents(llvm::SetVector<Value*>& values) const {
    for (size_t i = 0; i < values.size(); ++i) {
      for (llvm::User* user : values[i]->users()) {
        auto* instruction = llvm::cast<Instruction>(user);
        if (loop_.contains(instruction) && !OverflowCheck::Of(*instruction)) values.insert(instruction);
      }
    }
  }

  bool CarriesOnlyIntegers() {
    for (llvm::PHINode& phi : loop_.getHeader()->phis()) {
      if (!MovesEvenly(&phi)) carried_.insert(&phi);
    }
    AddDependents(carried_);
    return std::ranges::all_of(carried_, [](Value* value) { return value->getType()->isIntegerTy(); });
  }

  // Returns whether a second run of the loop would take the same paths, and give the bounded checks the same operands.
  bool CanRepeatChecks(const Plan& plan) {
    AddDependents(overwritten_);
    const auto is_spoiled = [&](const PlannedCheck& planned) {
      return planned.is_bounded() && (overwritten_.contains(planned.check.x) || overwritten_.contains(planned.check.y));
    };
    const auto may_turn_aside = [&](BasicBlock* block) { return overwritten_.contains(block->getTerminator()); };
    return std::ranges::none_of(plan.checks, is_spoiled) && std::ranges::none_of(plan.blocks, may_turn_aside);
  }

  // Returns whether each iteration stores only to elements that no other iteration loads.
  bool AreTurnsIndependent() {
    const auto whole_array = [](Instruction* access) {
      return llvm::MemoryLocation::getBeforeOrAfter(llvm::getLoadStorePointerOperand(access), access->getAAMetadata());
    };
    const auto address = [&](Instruction* access) {
      return evolution_.getSCEV(llvm::getLoadStorePointerOperand(access));
    };
    for (Instruction* store : accesses_) {
      if (!llvm::isa<llvm::StoreInst>(store)) continue;
      if (!evolution_.hasComputableLoopEvolution(address(store), &loop_)) return false;
      for (Instruction* load : accesses_) {
        if (!llvm::isa<llvm::LoadInst>(load) || aliases_.isNoAlias(whole_array(load), whole_array(store))) continue;
        if (address(load) != address(store)) return false;
        overwritten_.insert(load);
      }
    }
    return true;
  }

  bool ChooseMethod(PlannedCheck& planned) {
    const OverflowCheck& check = planned.check;
    if (!loop_.isLoopInvariant(check.flag)) return false;
    const bool is_product = check.opcode == Instruction::Mul;
    if (carried_.contains(check.x) || carried_.contains(check.y)) {
      planned.method = PlannedCheck::Method::kBoundOfTotal;
      return check.is_signed && !is_product && FindAddends(planned);
    }
    if (!is_product || check.x->getType()->getIntegerBitWidth() < 64) return true;
    planned.method = PlannedCheck::Method::kBoundOfProduct;
    planned.operands = {{check.x, planned.call}, {check.y, planned.call}};
    return check.is_signed;
  }

  // Walks the use-def chain of a running total through the loop, and collects its addends. It fails on anything but
  // additions, subtractions, selects and phis.
  bool FindAddends(PlannedCheck& planned) {
    llvm::SetVector<Value*> totals;
    const auto follow = [&](Value* value, Instruction* place) {
      if (carried_.contains(value)) {
        totals.insert(value);
      } else {
        planned.operands.push_back({value, place});
      }
    };
    const auto follow_sum = [&](Value* x, Value* y, Instruction* place) {
      follow(x, place);
      follow(y, place);
      return carried_.contains(x) != carried_.contains(y);
    };
    if (!follow_sum(planned.check.x, planned.check.y, planned.call)) return false;
    for (size_t i = 0; i < totals.size(); ++i) {
      auto* total = llvm::cast<Instruction>(totals[i]);
      if (auto* phi = llvm::dyn_cast<llvm::PHINode>(total)) {
        for (BasicBlock* from : phi->blocks()) {
          Value* incoming = phi->getIncomingValueForBlock(from);
          if (loop_.contains(from)) {
            follow(incoming, from->getTerminator());
          } else {
            planned.starts.push_back(incoming);
          }
        }
      } else if (llvm::isa<llvm::SelectInst>(total) && !carried_.contains(total->getOperand(0))) {
        follow(total->getOperand(1), total);
        follow(total->getOperand(2), total);
      } else if (const bool adds = total->getOpcode() == Instruction::Add || total->getOpcode() == Instruction::Sub;
                 !adds || !follow_sum(total->getOperand(0), total->getOperand(1), total)) {
        return false;
      }
    }
    return true;
  }

  const llvm::Loop& loop_;
  llvm::ScalarEvolution& evolution_;
  llvm::AAResults& aliases_;
  std::vector<Instruction*> accesses_;
  llvm::SetVector<Value*> carried_;      // These depend on earlier iterations, and are not induction variables.
  llvm::SetVector<Value*> overwritten_;  // These values depend on elements that the loop overwrites.
};

// Tests for overflow with plain arithmetic, since LLVM does not vectorise its `with.overflow` intrinsics. The result
// has the operands' type, and is 1 or 0.
Value* WrapsByFormula(llvm::IRBuilderBase& b, const OverflowCheck& check) {
  const auto [opcode, is_signed, x, y, flag] = check;
  Value* result = b.CreateBinOp(opcode, x, y);
  Value* wraps = nullptr;
  if (opcode == Instruction::Mul) {
    const auto widen = [&](Value* value) {
      return b.CreateIntCast(value, value->getType()->getExtendedType(), check.is_signed);
    };
    Value* wide_x = widen(x);
    Value* exact = b.CreateMul(wide_x, widen(y));
    wraps = b.CreateICmpNE(exact, widen(result));
  } else if (is_signed) {
    Value* x_has_flipped = b.CreateXor(x, result);
    wraps = b.CreateIsNeg(b.CreateAnd(x_has_flipped, b.CreateXor(y, opcode == Instruction::Add ? result : x)));
  } else {
    wraps = opcode == Instruction::Add ? b.CreateICmpULT(result, x) : b.CreateICmpULT(x, y);
  }
  return b.CreateZExt(wraps, x->getType());
}

class Sinker {
 public:
  explicit Sinker(const Plan& plan) : plan_(plan), after_(plan.exit->getContext()) {
    // The exit block may be the preheader of another loop, whose plan must stay valid, so new code gets its own block.
    BasicBlock* block = BasicBlock::Create(plan.exit->getContext(), "", plan.exit->getParent(), plan.exit);
    plan.latch->getTerminator()->replaceSuccessorWith(plan.exit, block);
    plan.exit->replacePhiUsesWith(plan.latch, block);
    after_.SetInsertPoint(llvm::IRBuilder<>(block).CreateBr(plan.exit));
  }

  void Run() {
    const std::vector<BasicBlock*> copy = plan_.uses_bounds() ? CopyLoop() : std::vector<BasicBlock*>();
    Value* may_overflow = after_.getFalse();
    Instruction* end = &*after_.GetInsertPoint();
    for (const PlannedCheck& planned : plan_.checks) {
      if (!planned.is_bounded()) {
        llvm::IRBuilder<> inside(planned.call);
        Value* any = Gather(Instruction::Or, WrapsByFormula(inside, planned.check), planned.call);
        SetErrorFlagIf(after_.CreateIsNotNull(any), planned.check.flag, end);
        after_.SetInsertPoint(end);
      } else {
        const int bits = static_cast<int>(planned.check.x->getType()->getIntegerBitWidth());
        Value* limit = Number(std::ldexp(kSafeShareOfRange, bits - 1));
        may_overflow = after_.CreateOr(after_.CreateFCmpOGE(BoundOf(planned), limit), may_overflow);
      }
    }
    for (const PlannedCheck& planned : plan_.checks) planned.call->eraseFromParent();
    if (!copy.empty()) RunIf(may_overflow, copy, end);
  }

 private:
  Value* Number(double value) { return llvm::ConstantFP::get(after_.getDoubleTy(), value); }

  // Reduces with `opcode` all the values that `x` takes at `place`, and returns the result after the loop.
  Value* Gather(Instruction::BinaryOps opcode, Value* x, Instruction* place) {
    llvm::Type* type = x->getType();
    Value* variable = llvm::IRBuilder<>(&place->getFunction()->getEntryBlock().front()).CreateAlloca(type);
    llvm::IRBuilder<>(plan_.preheader->getTerminator()).CreateStore(llvm::Constant::getNullValue(type), variable);
    llvm::IRBuilder<> inside(place);
    inside.CreateStore(inside.CreateBinOp(opcode, inside.CreateLoad(type, variable), x), variable);
    return after_.CreateLoad(type, variable);
  }

  // The bitwise `or` of the magnitudes is an upper bound on each of them.
  Value* BoundOf(const Operand& operand) {
    Value*& bound = bounds_[{operand.value, operand.place->getParent()}];
    if (bound != nullptr) return bound;
    llvm::IRBuilder<> inside(operand.place);
    return bound = AsNumber(Gather(Instruction::Or, Magnitude(inside, operand.value), operand.place));
  }

  Value* BoundOf(const PlannedCheck& planned) {
    const bool is_product = planned.method == PlannedCheck::Method::kBoundOfProduct;
    Value* bound = Number(is_product ? 1 : 0);
    for (const Operand& operand : planned.operands)
      bound = after_.CreateBinOp(is_product ? Instruction::FMul : Instruction::FAdd, bound, BoundOf(operand));
    if (is_product) return bound;
    if (turns_ == nullptr)
      turns_ = AsNumber(Gather(Instruction::Add, after_.getInt64(1), plan_.latch->getTerminator()));
    bound = after_.CreateFMul(bound, turns_);
    for (Value* start : planned.starts) bound = after_.CreateFAdd(bound, AsNumber(Magnitude(after_, start)));
    return bound;
  }

  // The result is unsigned.
  static Value* Magnitude(llvm::IRBuilderBase& b, Value* x) {
    return b.CreateBinaryIntrinsic(llvm::Intrinsic::abs, x, b.getFalse());
  }
  Value* AsNumber(Value* x) { return after_.CreateUIToFP(x, after_.getDoubleTy()); }

  // Clones the loop for the second run. The clone keeps the bounded checks and has no stores. Its header comes first.
  std::vector<BasicBlock*> CopyLoop() const {
    llvm::ValueToValueMapTy copies;
    std::vector<BasicBlock*> blocks;
    for (BasicBlock* block : plan_.blocks)
      copies[block] = blocks.emplace_back(llvm::CloneBasicBlock(block, copies, ".again", block->getParent()));
    llvm::remapInstructionsInBlocks(blocks, copies);
    for (const PlannedCheck& planned : plan_.checks) {
      if (!planned.is_bounded()) llvm::cast<Instruction>(copies[planned.call])->eraseFromParent();
    }
    for (BasicBlock* block : blocks) {
      for (Instruction& instruction : llvm::make_early_inc_range(*block)) {
        if (llvm::isa<llvm::StoreInst>(instruction)) instruction.eraseFromParent();
      }
    }
    return blocks;
  }

  void RunIf(Value* condition, const std::vector<BasicBlock*>& copy, Instruction* before) const {
    llvm::MDNode* rare = llvm::MDBuilder(before->getContext()).createUnlikelyBranchWeights();
    Instruction* entry = llvm::SplitBlockAndInsertIfThen(condition, before->getIterator(), /*Unreachable=*/false, rare);
    entry->setSuccessor(0, copy.front());
    copy.front()->replacePhiUsesWith(plan_.preheader, entry->getParent());
    for (BasicBlock* block : copy) {
      for (unsigned i = 0; i < block->getTerminator()->getNumSuccessors(); ++i) {
        if (std::ranges::count(copy, block->getTerminator()->getSuccessor(i)) == 0)
          block->getTerminator()->setSuccessor(i, before->getParent());
      }
    }
  }

  const Plan& plan_;
  llvm::IRBuilder<> after_;
  std::map<std::pair<Value*, BasicBlock*>, Value*> bounds_;
  Value* turns_ = nullptr;
};

}  // namespace

bool SinkOverflowChecks(llvm::Function& function, llvm::FunctionAnalysisManager& analyses) {
  auto& evolution = analyses.getResult<llvm::ScalarEvolutionAnalysis>(function);
  auto& aliases = analyses.getResult<llvm::AAManager>(function);
  std::vector<Plan> plans;
  for (const llvm::Loop* loop : analyses.getResult<llvm::LoopAnalysis>(function).getLoopsInPreorder()) {
    if (std::optional<Plan> plan = Planner(*loop, evolution, aliases).Run()) plans.push_back(*std::move(plan));
  }
  analyses.invalidate(function, llvm::PreservedAnalyses::none());
  for (const Plan& plan : plans) Sinker(plan).Run();
  return !plans.empty();
}

}  // namespace suture
