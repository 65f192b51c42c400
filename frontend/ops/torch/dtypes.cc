// Implements PyTorch's rules for type promotion and conversion.
#include <algorithm>

#include "frontend/ops/torch/lowering.h"

namespace suture::torch {
namespace {

int Category(DType dtype) { return dtype == DType::kBool ? 0 : IsInteger(dtype) ? 1 : IsFloat(dtype) ? 2 : 3; }

DType Promote(DType a, DType b) {
  if (Category(a) != Category(b)) return Category(a) > Category(b) ? a : b;
  if (a == b || ByteSize(a) != ByteSize(b)) return ByteSize(a) > ByteSize(b) ? a : b;
  return IsInteger(a) ? DType::kI16 : DType::kF32;  // The pair is uint8 and int8, or the two 16-bit floats.
}

}  // namespace

bool IsOrdinary(DType dtype) { return !IsComplex(dtype) && (!IsUnsigned(dtype) || dtype == DType::kU8); }

// Tensors of rank 0, and after them numbers, affect the result only if they are of a higher category.
DType ResultType(const OperatorCall& call, absl::Span<const Operand> operands) {
  DType tiers[] = {DType::kBool, DType::kBool, DType::kBool};
  for (const Operand& operand : operands) {
    Require(IsOrdinary(operand.dtype));
    DType& tier = tiers[operand.tensor == nullptr ? 2 : operand.tensor->array.rank() == 0 ? 1 : 0];
    tier = Promote(
        tier, operand.tensor == nullptr && IsFloat(operand.dtype) ? call.probes.modes.default_dtype : operand.dtype);
  }
  return *std::ranges::max_element(tiers, {}, Category);
}

bool CanCast(DType from, DType to) { return Category(from) <= Category(to); }

Value Convert(Value value, DType dtype) {
  Require(!IsComplex(value.dtype()) || IsComplex(dtype));
  if (value.dtype() == dtype) return value;
  return Cast(IsNarrowFloat(dtype) ? Cast(value, DType::kF32) : value, dtype);
}

}  // namespace suture::torch
