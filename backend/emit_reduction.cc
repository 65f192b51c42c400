#include "backend/emit_reduction.h"

#include <numeric>
#include <vector>

#include "backend/emit_access.h"
#include "backend/emit_elementwise.h"
#include "backend/emit_parts.h"

namespace suture {
namespace {

using llvm::Value;

// NumPy's pairwise summation adds 8 to 16 elements in sequence.
constexpr int64_t kMostPlainAdditions = 8;

}  // namespace

Total::Total(llvm::IRBuilderBase& builder, const Target& target, Op op, DType dtype, int lanes, int64_t steps)
    : b_(builder), target_(target), op_(op), dtype_(dtype), kept_as_(dtype) {
  const bool is_long_sum = op == Op::kSum && IsFloat(dtype) && steps > kMostPlainAdditions;
  if (is_long_sum) kept_as_ = DType::kF64;
  if (dtype == DType::kBool) kept_as_ = DType::kU8;  // LLVM carries a wide vector of bits round a loop lane by lane.
  Value* identity = Splat(b_, lanes, EmitConstant(RegisterType(b_, kept_as_), kept_as_, Identity(op, kept_as_)));
  value_ = NewVariable(identity);
  if (is_long_sum && dtype == kept_as_) error_ = NewVariable(identity);
}

void Total::Add(Value* x, Value* mask) {
  if (mask != nullptr) {
    Value* identity = EmitConstant(x->getType(), dtype_, Identity(op_, dtype_));
    x = EmitElementwise(b_, target_, Op::kSelect, dtype_, dtype_, {mask, x, identity});
  }
  Value* before = Read(value_);
  x = Convert(Fold(dtype_, x, LanesOf(before)), dtype_, kept_as_);
  Value* after = Combine(kept_as_, before, x);
  b_.CreateStore(after, value_);
  if (error_ == nullptr) return;
  // Knuth's two-sum: exactly what the addition above dropped.
  Value* added = b_.CreateFSub(after, before);
  Value* lost = b_.CreateFAdd(b_.CreateFSub(before, b_.CreateFSub(after, added)), b_.CreateFSub(x, added));
  b_.CreateStore(b_.CreateFAdd(Read(error_), lost), error_);
}

void Total::AddAll(std::vector<Value*> terms) {
  for (size_t count = terms.size() / 2; count > 0; count /= 2) {
    for (size_t i = 0; i < count; ++i) terms[i] = Combine(dtype_, terms[2 * i], terms[2 * i + 1]);
  }
  Add(terms[0], nullptr);
}

Value* Total::OfAllLanes() {
  const auto first_lane = [&](Value* part) { return b_.CreateExtractElement(part, uint64_t{0}); };
  return Convert(MapParts(b_, Fold(kept_as_, Corrected(), 1), first_lane), kept_as_, dtype_);
}

llvm::AllocaInst* Total::NewVariable(Value* initial) {
  llvm::IRBuilder<> entry(b_.GetInsertBlock()->getParent()->getEntryBlock().getTerminator());
  llvm::AllocaInst* variable = entry.CreateAlloca(initial->getType());
  b_.CreateStore(initial, variable);
  return variable;
}

Value* Total::Read(llvm::AllocaInst* variable) { return b_.CreateLoad(variable->getAllocatedType(), variable); }

Value* Total::Combine(DType dtype, Value* a, Value* b) {
  return EmitElementwise(b_, target_, Combiner(op_), dtype, dtype, {a, b});
}

// Combines the two halves of a vector until `lanes` are left.
Value* Total::Fold(DType dtype, Value* vector, int lanes) {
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

Value* Total::Corrected() {
  Value* value = Read(value_);
  if (error_ == nullptr) return value;
  Value* error = Read(error_);  // NaN once the sum is infinite.
  return b_.CreateSelect(b_.CreateFCmpORD(error, error), b_.CreateFAdd(value, error), value);
}

Value* Total::Convert(Value* value, DType from, DType to) {
  return from == to ? value : EmitElementwise(b_, target_, Op::kCast, from, to, {value});
}

}  // namespace suture
