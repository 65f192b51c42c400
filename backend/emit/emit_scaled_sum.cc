#include "backend/emit/emit_scaled_sum.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <cfenv>
#include <utility>

#include "backend/emit/emit_access.h"
#include "backend/emit/emit_reduction.h"

namespace suture {
namespace {

using llvm::IRBuilderBase;
using llvm::Value;

// No array has enough elements for a sum to overflow once its terms are scaled by this.
constexpr double kScale = 0x1p-64;

llvm::AllocaInst* NewAlloca(IRBuilderBase& b, llvm::Type* type) {
  return llvm::IRBuilder<>(b.GetInsertBlock()->getParent()->getEntryBlock().getTerminator()).CreateAlloca(type);
}

Value* IsNotFiniteSum(IRBuilderBase& b, Value* x) {
  return b.CreateFCmpUEQ(b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x), llvm::ConstantFP::getInfinity(x->getType()));
}

std::pair<Value*, Value*> Halves(IRBuilderBase& b, Value* x) {
  const unsigned half = LanesOf(x) / 2;
  return {b.CreateShuffleVector(x, llvm::createSequentialMask(0, half, 0)),
          b.CreateShuffleVector(x, llvm::createSequentialMask(half, half, 0))};
}

}  // namespace

ScaledSum::ScaledSum(IRBuilderBase& builder, int lanes, bool is_across_lanes)
    : b_(builder), lanes_(lanes), is_across_lanes_(is_across_lanes) {
  Value* zeros = llvm::Constant::getNullValue(llvm::FixedVectorType::get(b_.getDoubleTy(), lanes));
  b_.CreateStore(zeros, value_ = NewAlloca(b_, zeros->getType()));
  b_.CreateStore(zeros, error_ = NewAlloca(b_, zeros->getType()));
}

void ScaledSum::Add(Value* x, Value* spare, Value* mask) {
  llvm::Type* wide = x->getType()->getWithNewType(b_.getDoubleTy());
  x = b_.CreateFMul(b_.CreateFPExt(x, wide), llvm::ConstantFP::get(wide, kScale));
  if (spare != nullptr) x = b_.CreateSelect(IsNotFiniteSum(b_, x), b_.CreateFPExt(spare, wide), x);
  if (mask != nullptr) x = b_.CreateSelect(mask, x, llvm::Constant::getNullValue(wide));
  while (LanesOf(x) > lanes_) {
    const auto [low, high] = Halves(b_, x);
    x = b_.CreateFAdd(low, high);
  }
  Value* before = Read(value_);
  Value* after = b_.CreateFAdd(before, x);
  b_.CreateStore(after, value_);
  b_.CreateStore(b_.CreateFAdd(Read(error_), EmitRoundingError(b_, before, x, after)), error_);
}

Value* ScaledSum::IsLost() {
  Value* lanes = IsNotFiniteSum(b_, Read(value_));
  return is_across_lanes_ ? b_.CreateOrReduce(lanes) : b_.CreateAndReduce(lanes);
}

ScaledSum::Result ScaledSum::Mend(Value* fast) {
  Value* value = Read(value_);
  Value* error = Read(error_);
  while (is_across_lanes_ && LanesOf(value) > 1) {
    const auto [low, high] = Halves(b_, value);
    const auto [low_error, high_error] = Halves(b_, error);
    value = b_.CreateFAdd(low, high);
    error = b_.CreateFAdd(b_.CreateFAdd(low_error, high_error), EmitRoundingError(b_, low, high, value));
  }
  value = b_.CreateFAdd(value, error);
  if (is_across_lanes_) value = b_.CreateExtractElement(value, uint64_t{0});
  Value* result = b_.CreateFMul(value, llvm::ConstantFP::get(value->getType(), 1 / kScale));
  Value* is_better = b_.CreateAnd(IsNotFiniteSum(b_, fast), b_.CreateNot(IsNotFiniteSum(b_, value)));
  return {.mended = b_.CreateSelect(is_better, b_.CreateFPTrunc(result, fast->getType()), fast),
          .spare = b_.CreateFPTrunc(value, fast->getType())};
}

Value* ScaledSum::Read(llvm::AllocaInst* variable) { return b_.CreateLoad(variable->getAllocatedType(), variable); }

Value* EmitAnyNotFinite(IRBuilderBase& builder, Value* x) {
  Value* lanes = IsNotFiniteSum(builder, x);
  return LanesOf(x) == 0 ? lanes : builder.CreateOrReduce(lanes);
}

Value* EmitHasOverflowed(IRBuilderBase& builder, const Target& target) {
  Value* status = nullptr;
  if (target.isa == VectorIsa::kNeon) {
    status = builder.CreateIntrinsic(builder.getInt64Ty(), llvm::Intrinsic::aarch64_get_fpsr, {});
  } else {
    Value* copy = NewAlloca(builder, builder.getInt32Ty());
    builder.CreateIntrinsic(builder.getVoidTy(), llvm::Intrinsic::x86_sse_stmxcsr, {copy});
    status = builder.CreateLoad(builder.getInt32Ty(), copy);
  }
  return builder.CreateIsNotNull(builder.CreateAnd(status, FE_OVERFLOW));
}

}  // namespace suture
