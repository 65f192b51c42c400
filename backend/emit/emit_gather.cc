#include "backend/emit/emit_gather.h"

#include "backend/emit/emit_access.h"
#include "backend/emit/emit_parts.h"

namespace suture {

using llvm::Value;

Value* EmitGather(llvm::IRBuilderBase& builder, const Target& target, DType dtype, Value* base, Value* offsets) {
  if (IsComplex(dtype)) {
    const auto part = [&](int which) {
      Value* first = builder.CreateConstGEP1_32(MemoryType(builder, PartType(dtype)), base, which);
      return EmitGather(builder, target, PartType(dtype), first, builder.CreateShl(offsets, 1));
    };
    Value* real = part(0);
    return JoinParts(builder, real, part(1));
  }
  llvm::Type* element = MemoryType(builder, dtype);
  const llvm::Align alignment(1);
  const auto load = [&](Value* offset) {
    return builder.CreateAlignedLoad(element, builder.CreateGEP(element, base, offset), alignment);
  };
  const int lanes = LanesOf(offsets);
  Value* value = lanes == 0 ? static_cast<Value*>(load(offsets))
                            : llvm::PoisonValue::get(llvm::FixedVectorType::get(element, lanes));
  if (lanes != 0 && target.can_gather(ByteSize(dtype))) {
    value = builder.CreateMaskedGather(value->getType(), builder.CreateGEP(element, base, offsets), alignment);
  } else {
    for (int lane = 0; lane < lanes; ++lane)
      value = builder.CreateInsertElement(value, load(builder.CreateExtractElement(offsets, lane)), lane);
  }
  return dtype == DType::kBool ? builder.CreateIsNotNull(value) : value;
}

}  // namespace suture
