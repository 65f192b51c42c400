#include "backend/emit/emit_scan.h"

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>

#include "backend/emit/emit_access.h"
#include "backend/emit/emit_elementwise.h"

namespace suture {

using llvm::Value;

ScanAccumulator::ScanAccumulator(llvm::IRBuilderBase& builder, const Target& target, Op op, DType dtype, int lanes)
    : b_(builder),
      target_(target),
      op_(op),
      dtype_(dtype),
      identity_(EmitConstant(RegisterType(builder, dtype), dtype, Identity(op, dtype))) {
  Value* initial = lanes == 0 ? identity_ : b_.CreateVectorSplat(lanes, identity_);
  carried_ = llvm::IRBuilder<>(b_.GetInsertBlock()->getParent()->getEntryBlock().getTerminator())
                 .CreateAlloca(initial->getType());
  b_.CreateStore(initial, carried_);
}

Value* ScanAccumulator::Advance(Value* x) {
  Value* carried = b_.CreateLoad(carried_->getAllocatedType(), carried_);
  if (LanesOf(carried) != 0) {
    carried = Combine(carried, x);
    b_.CreateStore(carried, carried_);
    return carried;
  }
  // Float sums and products go in order. If reassociated, a running sum of positive floats could decrease.
  const bool rounds = IsFloat(dtype_) && (op_ == Op::kCumSum || op_ == Op::kCumProd);
  const int lanes = std::min(LanesOf(x), target_.vector_bytes() / ByteSize(dtype_));
  llvm::SmallVector<Value*> registers;
  for (int first = 0; first < LanesOf(x); first += lanes) {
    Value* part = b_.CreateShuffleVector(x, llvm::createSequentialMask(first, lanes, 0));
    registers.push_back(rounds ? InOrder(part, carried) : ByDoubling(part, carried));
  }
  b_.CreateStore(carried, carried_);
  return registers.size() == 1 ? registers[0] : llvm::concatenateVectors(b_, registers);
}

Value* ScanAccumulator::Combine(Value* a, Value* b) {
  return EmitElementwise(b_, target_, Combiner(op_), dtype_, dtype_, {a, b});
}

Value* ScanAccumulator::InOrder(Value* x, Value*& carried) {
  Value* result = llvm::PoisonValue::get(x->getType());
  for (int lane = 0; lane < LanesOf(x); ++lane) {
    carried = Combine(carried, b_.CreateExtractElement(x, lane));
    result = b_.CreateInsertElement(result, carried, lane);
  }
  return result;
}

// Emits a Hillis-Steele scan. After the step for `distance`, each lane has combined twice that many elements.
Value* ScanAccumulator::ByDoubling(Value* x, Value*& carried) {
  const int lanes = LanesOf(x);
  for (int distance = 1; distance < lanes; distance *= 2) {
    const auto moved_up = llvm::createSequentialMask(lanes - distance, lanes, 0);
    x = Combine(b_.CreateShuffleVector(b_.CreateVectorSplat(lanes, identity_), x, moved_up), x);
  }
  Value* result = Combine(b_.CreateVectorSplat(lanes, carried), x);
  carried = Combine(carried, b_.CreateExtractElement(x, lanes - 1));
  return result;
}

}  // namespace suture
