#include "backend/emit/emit_reduction.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "backend/emit/emit_access.h"
#include "backend/emit/emit_elementwise.h"
#include "backend/emit/emit_parts.h"
#include "ir/graph/strict.h"

namespace suture {
namespace {

using llvm::Value;

// A sum this short needs no compensation, since NumPy's pairwise summation also adds 8 to 16 elements in sequence.
constexpr int64_t kMostPlainAdditions = 8;

Value* Magnitude(llvm::IRBuilderBase& b, Value* x) { return b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x); }

Value* IsFinite(llvm::IRBuilderBase& b, Value* x) {
  return b.CreateFCmpOLT(Magnitude(b, x), llvm::ConstantFP::getInfinity(x->getType()));
}

}  // namespace

Value* EmitRoundingError(llvm::IRBuilderBase& builder, Value* x, Value* y, Value* sum) {
  Value* added = builder.CreateFSub(sum, x);
  Value* lost_of_x = builder.CreateFSub(x, builder.CreateFSub(sum, added));
  return builder.CreateFAdd(lost_of_x, builder.CreateFSub(y, added));
}

ReductionAccumulator::ReductionAccumulator(llvm::IRBuilderBase& builder, const Target& target,
                                           const Instruction& reduction, const Terms& terms)
    : b_(builder),
      target_(target),
      op_(reduction.op),
      dtype_(reduction.dtype),
      is_strict_(reduction.is_strict),
      terms_(terms),
      kept_as_(dtype_) {
  const bool is_float_sum = op_ == Op::kSum && IsFloat(dtype_);
  const int lanes_in_order = terms.are_across_lanes ? 0 : terms.lanes;
  if (reduction.is_strict || (is_float_sum && terms.are_few == b_.getTrue())) {
    in_order_ = NewVariable(dtype_, lanes_in_order);
    return;
  }
  const bool is_long_sum = is_float_sum && terms.steps > kMostPlainAdditions;
  const bool is_float_product = op_ == Op::kProd && IsFloat(dtype_);
  if (is_long_sum || is_float_product) kept_as_ = DType::kF64;
  // LLVM would carry a wide vector of `i1` round a loop one lane at a time.
  if (dtype_ == DType::kBool) kept_as_ = DType::kU8;
  value_ = NewVariable(kept_as_, terms.lanes);
  if (is_long_sum && dtype_ == kept_as_) error_ = NewVariable(kept_as_, terms.lanes);
  if (is_float_product) special_ = NewVariable(dtype_, terms.lanes);
  if (is_float_sum && terms.are_few != b_.getFalse() && (terms.are_across_lanes || is_long_sum))
    in_order_ = NewVariable(dtype_, lanes_in_order);
}

void ReductionAccumulator::Add(Value* x, Value* mask) {
  if (in_order_ != nullptr && !terms_.are_across_lanes) {
    b_.CreateStore(Combine(dtype_, Read(in_order_), x), in_order_);
  } else if (is_strict_ && op_ == Op::kSum) {
    // A strict sum has few terms among many zeros, so a vector of only zeros is skipped.
    Value* is_term = b_.CreateFCmpUNE(x, llvm::Constant::getNullValue(x->getType()));
    AddInOrderIf(b_.CreateOrReduce(is_term), x, mask, LanesOf(x));
  } else if (in_order_ != nullptr) {
    if (value_ == nullptr) {
      AddInOrder(x, mask, LanesOf(x));
    } else {
      AddInOrderIfFew(x, mask);
    }
  }
  if (value_ == nullptr) return;
  Value* identity = EmitConstant(x->getType(), dtype_, Identity(op_, dtype_));
  AddToLanes(mask != nullptr ? EmitElementwise(b_, target_, Op::kSelect, dtype_, dtype_, {mask, x, identity}) : x);
}

void ReductionAccumulator::AddAll(std::vector<Value*> terms) {
  for (size_t count = terms.size() / 2; count > 0; count /= 2) {
    for (size_t i = 0; i < count; ++i) terms[i] = Combine(dtype_, terms[2 * i], terms[2 * i + 1]);
  }
  AddToLanes(terms[0]);
}

Value* ReductionAccumulator::Result() {
  if (value_ == nullptr) return Read(in_order_);
  Value* reordered = Reordered();
  return in_order_ != nullptr ? b_.CreateSelect(terms_.are_few, Read(in_order_), reordered) : reordered;
}

// Accumulates the first `count` lanes, one after another.
void ReductionAccumulator::AddInOrder(Value* x, Value* mask, int count) {
  Value* total = Read(in_order_);
  for (int lane = 0; lane < count; ++lane) {
    Value* is_active = mask != nullptr ? b_.CreateExtractElement(mask, lane) : b_.getTrue();
    if (is_active == b_.getFalse()) continue;
    Value* term = MapParts(b_, x, [&](Value* part) { return b_.CreateExtractElement(part, lane); });
    Value* next = Combine(dtype_, total, term);
    total = is_active == b_.getTrue()
                ? next
                : EmitElementwise(b_, target_, Op::kSelect, dtype_, dtype_, {is_active, next, total});
  }
  b_.CreateStore(total, in_order_);
}

// An unmasked step of many lanes proves that the terms are not few, so the main loop of a long sum needs no branch.
void ReductionAccumulator::AddInOrderIfFew(Value* x, Value* mask) {
  if (mask != nullptr || LanesOf(x) < kShortestReorderedSum)
    AddInOrderIf(terms_.are_few, x, mask, std::min<int>(LanesOf(x), kShortestReorderedSum - 1));
}

void ReductionAccumulator::AddInOrderIf(Value* condition, Value* x, Value* mask, int count) {
  llvm::Function* function = b_.GetInsertBlock()->getParent();
  auto* few = llvm::BasicBlock::Create(b_.getContext(), "few", function);
  auto* after = llvm::BasicBlock::Create(b_.getContext(), "", function);
  b_.CreateCondBr(condition, few, after);
  b_.SetInsertPoint(few);
  AddInOrder(x, mask, count);
  b_.CreateBr(after);
  b_.SetInsertPoint(after);
}

void ReductionAccumulator::AddToLanes(Value* x) {
  Value* before = Read(value_);
  if (special_ != nullptr) {
    Value* sign = b_.CreateCopySign(llvm::ConstantFP::get(x->getType(), 1), x);
    Value* is_ordinary = b_.CreateAnd(IsFinite(b_, x), Convert(x, dtype_, DType::kBool));
    Value* factor = Fold(dtype_, b_.CreateSelect(is_ordinary, sign, x), terms_.lanes);
    b_.CreateStore(Combine(dtype_, Read(special_), factor), special_);
    x = Fold(kept_as_, Convert(x, dtype_, kept_as_), terms_.lanes);
  } else {
    x = Convert(Fold(dtype_, x, terms_.lanes), dtype_, kept_as_);
  }
  Value* after = Combine(kept_as_, before, x);
  b_.CreateStore(after, value_);
  if (error_ != nullptr) b_.CreateStore(b_.CreateFAdd(Read(error_), EmitRoundingError(b_, before, x, after)), error_);
}

Value* ReductionAccumulator::Reordered() {
  Value* result = Convert(OverLanes(kept_as_, Corrected()), kept_as_, dtype_);
  if (special_ == nullptr) return result;
  // A zero factor wins over a lane that has overflowed, and an infinite one over a lane that has underflowed.
  Value* special = OverLanes(dtype_, Read(special_));
  Value* is_sign = b_.CreateFCmpOEQ(Magnitude(b_, special), llvm::ConstantFP::get(special->getType(), 1));
  return b_.CreateSelect(is_sign, result, special);
}

Value* ReductionAccumulator::OverLanes(DType dtype, Value* vector) {
  if (!terms_.are_across_lanes) return vector;
  return MapParts(b_, Fold(dtype, vector, 1), [&](Value* part) { return b_.CreateExtractElement(part, uint64_t{0}); });
}

// Allocates a variable that starts at the identity. It is a scalar if `lanes` is 0.
llvm::AllocaInst* ReductionAccumulator::NewVariable(DType dtype, int lanes) {
  Value* identity = EmitConstant(RegisterType(b_, dtype), dtype, Identity(op_, dtype));
  Value* initial = lanes == 0 ? identity : Splat(b_, lanes, identity);
  llvm::IRBuilder<> entry(b_.GetInsertBlock()->getParent()->getEntryBlock().getTerminator());
  llvm::AllocaInst* variable = entry.CreateAlloca(initial->getType());
  b_.CreateStore(initial, variable);
  return variable;
}

Value* ReductionAccumulator::Read(llvm::AllocaInst* variable) {
  return b_.CreateLoad(variable->getAllocatedType(), variable);
}

Value* ReductionAccumulator::Combine(DType dtype, Value* a, Value* b) {
  return EmitElementwise(b_, target_, Combiner(op_), dtype, dtype, {a, b});
}

// Combines the two halves of a vector until `lanes` are left.
Value* ReductionAccumulator::Fold(DType dtype, Value* vector, int lanes) {
  while (LanesOf(vector) > lanes) {
    std::vector<int> half(LanesOf(vector) / 2);
    std::iota(half.begin(), half.end(), 0);
    const auto pick = [&](Value* part) { return b_.CreateShuffleVector(part, half); };
    Value* low = MapParts(b_, vector, pick);
    std::iota(half.begin(), half.end(), static_cast<int>(half.size()));
    vector = Combine(dtype, low, MapParts(b_, vector, pick));
  }
  return vector;
}

Value* ReductionAccumulator::Corrected() {
  Value* value = Read(value_);
  if (error_ == nullptr) return value;
  Value* error = Read(error_);  // The error is not finite once the sum, or a step of the two-sum, has overflowed.
  return b_.CreateSelect(IsFinite(b_, error), b_.CreateFAdd(value, error), value);
}

Value* ReductionAccumulator::Convert(Value* value, DType from, DType to) {
  return from == to ? value : EmitElementwise(b_, target_, Op::kCast, from, to, {value});
}

}  // namespace suture
