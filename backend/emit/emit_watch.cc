#include "backend/emit/emit_watch.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/MDBuilder.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "backend/emit/emit_access.h"
#include "backend/llvm_passes/overflow_checks.h"

namespace suture {
namespace {

using llvm::IRBuilderBase;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

// Returns whether `user` is watched, and is sure to give a result that is not finite if instruction `id` does.
bool PassesOn(const Instruction& user, int id) {
  if (!user.watch || !IsFloat(user.dtype)) return false;
  if (user.op == Op::kDiv || user.op == Op::kSqrt) return user.args[0] == id;
  return (user.op == Op::kAdd || user.op == Op::kSub || user.op == Op::kMul) && std::ranges::count(user.args, id) != 0;
}

bool HasPoleAtZero(Op op) { return op == Op::kDiv || op == Op::kPow; }

bool CanHave(const Instruction& instruction, FloatError error) {
  const Op op = instruction.op;
  if (!IsFloat(instruction.dtype)) return error == (op == Op::kCast ? FloatError::kInvalid : FloatError::kOverflow);
  if (error == FloatError::kInvalid) return op != Op::kCast && op != Op::kExp;
  const bool has_only_poles =
      op == Op::kLog || op == Op::kLog2 || op == Op::kLog10 || op == Op::kLog1p || op == Op::kAtanh;
  const bool is_bounded = op == Op::kSqrt || op == Op::kSin || op == Op::kCos;
  return HasPoleAtZero(op) || (!is_bounded && has_only_poles == (error == FloatError::kDivideByZero));
}

// A narrow float is held as an integer, so its class is read from its bits. Like the comparisons below, that sets none
// of the processor's status flags.
Value* CompareExponent(IRBuilderBase& b, llvm::CmpInst::Predicate predicate, Value* x, DType dtype) {
  const uint64_t infinity = dtype == DType::kF16 ? 0x7C00 : 0x7F80;
  return b.CreateICmp(predicate, b.CreateAnd(x, 0x7FFF), llvm::ConstantInt::get(x->getType(), infinity));
}

Value* IsNan(IRBuilderBase& b, Value* x, DType dtype) {
  return IsNarrowFloat(dtype) ? CompareExponent(b, llvm::CmpInst::ICMP_UGT, x, dtype) : b.CreateFCmpUNO(x, x);
}

Value* IsNotFinite(IRBuilderBase& b, Value* x, DType dtype) {
  if (IsNarrowFloat(dtype)) return CompareExponent(b, llvm::CmpInst::ICMP_UGE, x, dtype);
  return b.CreateFCmpUEQ(b.CreateUnaryIntrinsic(intrinsic::fabs, x), llvm::ConstantFP::getInfinity(x->getType()));
}

// Negation and `abs` are checked as a subtraction from zero, which overflows for the same operands.
OverflowCheck CheckOf(const Instruction& instruction, absl::Span<Value* const> operands, Value* flag) {
  const auto opcode = instruction.op == Op::kAdd   ? llvm::Instruction::Add
                      : instruction.op == Op::kMul ? llvm::Instruction::Mul
                                                   : llvm::Instruction::Sub;
  Value* first = operands.size() == 1 ? llvm::Constant::getNullValue(operands[0]->getType()) : operands[0];
  return {opcode, IsSigned(instruction.dtype), first, operands.back(), flag};
}

Value* FlagOf(IRBuilderBase& b, Value* row, FloatError error) {
  return b.CreateConstGEP1_32(b.getInt8Ty(), row, static_cast<unsigned>(error));
}

Value* IsOutOfRange(IRBuilderBase& b, Value* x, DType from, DType to) {
  if (IsNarrowFloat(from)) return IsNotFinite(b, x, from);
  const auto [low, high] = TruncationRange(to);
  // The bound is exclusive, so for float32 it is the next float below the least integer.
  const double least = from == DType::kF32 ? std::nextafter(static_cast<float>(low), -INFINITY) : low;
  return b.CreateOr(b.CreateFCmpULE(x, llvm::ConstantFP::get(x->getType(), least)),
                    b.CreateFCmpUGE(x, llvm::ConstantFP::get(x->getType(), high)));
}

// Adds up the registers of a wide vector. The sum is not finite if any of them is not, so one test serves for all.
Value* AddRegisters(IRBuilderBase& b, Value* x, int register_lanes) {
  while (LanesOf(x) > register_lanes) {
    const unsigned half = LanesOf(x) / 2;
    x = b.CreateFAdd(b.CreateShuffleVector(x, llvm::createSequentialMask(0, half, 0)),
                     b.CreateShuffleVector(x, llvm::createSequentialMask(half, half, 0)));
  }
  return x;
}

}  // namespace

void WatchEmitter::Add(int id, absl::Span<Value* const> operands, Value* result, Value* row, Value* mask) {
  if (const Instruction& step = nest_.instructions[id];
      IsInteger(step.dtype) && step.op != Op::kCast && LanesOf(result) == 0)
    return CheckOf(step, operands, FlagOf(b_, row, FloatError::kOverflow)).Emit(b_);
  for (Pending& earlier : pending_) earlier.is_passed_on |= PassesOn(nest_.instructions[id], earlier.id);
  pending_.push_back({id, {operands.begin(), operands.end()}, result, row, LanesOf(result) != 0 ? mask : nullptr});
  // If no later instruction propagates this result, deferring the test would only keep the values in registers.
  const auto passes_on = [&](const Instruction& user) { return PassesOn(user, id); };
  if (std::none_of(nest_.instructions.begin() + id, nest_.instructions.end(), passes_on)) Flush();
}

void WatchEmitter::Flush() {
  if (pending_.empty()) return;
  Value* is_suspect = b_.getFalse();
  for (const Pending& watched : pending_) {
    if (!watched.is_passed_on) is_suspect = b_.CreateOr(MayHaveError(watched), is_suspect);
  }
  llvm::MDNode* tag = ErrorFlagTag(b_.getContext());
  llvm::MDNode* rare = llvm::MDBuilder(b_.getContext()).createUnlikelyBranchWeights();
  If(is_suspect, rare, [&] {
    for (const Pending& watched : std::exchange(pending_, {})) {
      for (FloatError error : kFloatErrors) {
        if (!CanHave(nest_.instructions[watched.id], error)) continue;
        // Errors often come by the thousand, and only the first is worth finding.
        Value* flag = FlagOf(b_, watched.row, error);
        llvm::LoadInst* old = b_.CreateLoad(b_.getInt8Ty(), flag);
        old->setMetadata(llvm::LLVMContext::MD_tbaa, tag);
        If(b_.CreateIsNull(old), nullptr, [&] {
          If(AnyLane(HasError(watched, error), watched.mask), rare,
             [&] { b_.CreateStore(b_.getInt8(1), flag)->setMetadata(llvm::LLVMContext::MD_tbaa, tag); });
        });
      }
    }
  });
}

Value* WatchEmitter::AnyLane(Value* lanes, Value* mask) {
  if (LanesOf(lanes) == 0) return lanes;
  return b_.CreateOrReduce(mask != nullptr ? b_.CreateAnd(lanes, mask) : lanes);
}

Value* WatchEmitter::MayHaveError(const Pending& watched) {
  const Instruction& instruction = nest_.instructions[watched.id];
  if (Value* x = watched.operands[0]; !IsFloat(instruction.dtype) && x->getType()->isFPOrFPVectorTy()) {
    // The cast makes the same comparison, so the two can share it.
    const double limit = std::min(TruncationRange(instruction.dtype).second, 0x1p63);
    Value* fits =
        b_.CreateFCmpOLT(b_.CreateUnaryIntrinsic(intrinsic::fabs, x), llvm::ConstantFP::get(x->getType(), limit));
    return AnyLane(b_.CreateNot(fits), watched.mask);
  }
  if (!IsFloat(instruction.dtype)) {
    return AnyLane(HasError(watched, instruction.op == Op::kCast ? FloatError::kInvalid : FloatError::kOverflow),
                   watched.mask);
  }
  const bool may_add = watched.mask == nullptr && !IsNarrowFloat(instruction.dtype);
  Value* result = may_add ? AddRegisters(b_, watched.result, register_lanes_) : watched.result;
  return AnyLane(IsNotFinite(b_, result, instruction.dtype), watched.mask);
}

Value* WatchEmitter::HasError(const Pending& watched, FloatError error) {
  const Instruction& instruction = nest_.instructions[watched.id];
  if (IsFloat(instruction.dtype)) return HasErrorOfFloats(watched, error);
  if (instruction.op != Op::kCast) return CheckOf(instruction, watched.operands, nullptr).EmitWraps(b_);
  return IsOutOfRange(b_, watched.operands[0], nest_.instructions[instruction.args[0]].dtype, instruction.dtype);
}

Value* WatchEmitter::HasErrorOfFloats(const Pending& watched, FloatError error) {
  const Instruction& instruction = nest_.instructions[watched.id];
  const Op op = instruction.op;
  const bool is_invalid = error == FloatError::kInvalid;
  Value* is_nan = IsNan(b_, watched.result, instruction.dtype);
  Value* found = is_invalid ? is_nan : b_.CreateXor(IsNotFinite(b_, watched.result, instruction.dtype), is_nan);
  const DType operand_dtype = nest_.instructions[instruction.args[0]].dtype;
  for (Value* operand : watched.operands) {
    if (IsFloat(operand_dtype))
      found = b_.CreateAnd(found, b_.CreateNot((is_invalid ? IsNan : IsNotFinite)(b_, operand, operand_dtype)));
  }
  if (is_invalid || !HasPoleAtZero(op)) return found;
  Value* singular = watched.operands[op == Op::kDiv ? 1 : 0];
  Value* is_at_pole = b_.CreateFCmpOEQ(singular, llvm::ConstantFP::get(singular->getType(), 0));
  return b_.CreateAnd(found, error == FloatError::kDivideByZero ? is_at_pole : b_.CreateNot(is_at_pole));
}

void WatchEmitter::If(Value* condition, llvm::MDNode* weights, absl::FunctionRef<void()> body) {
  llvm::Function* function = b_.GetInsertBlock()->getParent();
  llvm::BasicBlock* aside = llvm::BasicBlock::Create(b_.getContext(), "error", function);
  llvm::BasicBlock* onward = llvm::BasicBlock::Create(b_.getContext(), "", function);
  b_.CreateCondBr(condition, aside, onward, weights);
  b_.SetInsertPoint(aside);
  body();
  b_.CreateBr(onward);
  b_.SetInsertPoint(onward);
}

}  // namespace suture
