#include "backend/emit/emit_half.h"

#include <llvm/IR/IRBuilder.h>

#include <cstdint>
#include <string>

namespace suture {
namespace {

using llvm::ConstantFP;
using llvm::ConstantInt;
using llvm::IRBuilderBase;
using llvm::Value;

constexpr int kDroppedBits = 13;  // A float16 has this many fewer fraction bits than a float32.
constexpr uint32_t kRebias = (127 - 15) << 23;
constexpr uint32_t kHalfSign = 0x8000;
constexpr uint32_t kHalfInfinity = 0x7c00;
constexpr uint32_t kHalfNan = 0x7e00;
constexpr uint32_t kLeastNormalHalf = 0x400;

// Without conversion instructions, LLVM would call a library for each lane, so we convert by bit arithmetic instead.
bool HasInstructions(const Target& target) {
  return target.isa == VectorIsa::kNeon || target.features.find("+f16c") != std::string::npos;
}

llvm::Type* TypeLike(Value* x, llvm::Type* element) { return x->getType()->getWithNewType(element); }
Value* Int(Value* like, uint64_t value) { return ConstantInt::get(like->getType(), value); }
Value* Float(Value* like, double value) { return ConstantFP::get(like->getType(), value); }

// Narrows a double by rounding to odd: it truncates, and sets the last bit if that lost anything. A second rounding
// then gives the same result as if it were the only one.
Value* RoundToOddFloat(IRBuilderBase& b, Value* x) {
  constexpr uint64_t kLost = (uint64_t{1} << 29) - 1;
  Value* bits = b.CreateBitCast(x, TypeLike(x, b.getInt64Ty()));
  Value* sticky = b.CreateAdd(b.CreateAnd(bits, kLost), Int(bits, kLost));
  Value* odd = b.CreateAnd(b.CreateOr(bits, sticky), ~kLost);
  return b.CreateFPTrunc(b.CreateBitCast(odd, x->getType()), TypeLike(x, b.getFloatTy()));
}

}  // namespace

Value* EmitFromHalf(IRBuilderBase& b, const Target& target, Value* bits) {
  llvm::Type* floats = TypeLike(bits, b.getFloatTy());
  if (HasInstructions(target)) return b.CreateFPExt(b.CreateBitCast(bits, TypeLike(bits, b.getHalfTy())), floats);
  Value* wide = b.CreateZExt(bits, TypeLike(bits, b.getInt32Ty()));
  Value* size = b.CreateAnd(wide, kHalfSign - 1);
  Value* is_special = b.CreateICmpUGE(size, Int(size, kHalfInfinity));
  Value* rebias = b.CreateSelect(is_special, Int(size, 2 * kRebias), Int(size, kRebias));
  Value* normal = b.CreateAdd(b.CreateShl(size, kDroppedBits), rebias);
  Value* units = b.CreateSIToFP(size, floats);
  Value* subnormal = b.CreateBitCast(b.CreateFMul(units, Float(units, 0x1p-24)), size->getType());
  Value* magnitude = b.CreateSelect(b.CreateICmpULT(size, Int(size, kLeastNormalHalf)), subnormal, normal);
  return b.CreateBitCast(b.CreateOr(magnitude, b.CreateShl(b.CreateAnd(wide, kHalfSign), 16)), floats);
}

Value* EmitFromBfloat(IRBuilderBase& b, Value* bits) {
  return b.CreateBitCast(b.CreateShl(b.CreateZExt(bits, TypeLike(bits, b.getInt32Ty())), 16),
                         TypeLike(bits, b.getFloatTy()));
}

Value* EmitToBfloat(IRBuilderBase& b, Value* x) {
  constexpr uint32_t kQuietBit = 1 << 22;
  Value* bits = b.CreateBitCast(x, TypeLike(x, b.getInt32Ty()));
  Value* rounded = b.CreateAdd(b.CreateAdd(bits, Int(bits, 0x7fff)), b.CreateAnd(b.CreateLShr(bits, 16), 1));
  Value* kept = b.CreateSelect(b.CreateFCmpUNO(x, x), b.CreateOr(bits, kQuietBit), rounded);
  return b.CreateTrunc(b.CreateLShr(kept, 16), TypeLike(x, b.getInt16Ty()));
}

Value* EmitToHalf(IRBuilderBase& b, const Target& target, Value* x) {
  if (x->getType()->getScalarType()->isDoubleTy()) x = RoundToOddFloat(b, x);
  llvm::Type* halves = TypeLike(x, b.getInt16Ty());
  if (HasInstructions(target)) return b.CreateBitCast(b.CreateFPTrunc(x, TypeLike(x, b.getHalfTy())), halves);
  const auto bits_of = [&](Value* value) { return b.CreateBitCast(value, TypeLike(x, b.getInt32Ty())); };
  Value* magnitude = b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
  Value* bits = bits_of(magnitude);
  // Adding just under half a unit in the last place, plus the last bit that is kept, rounds ties to even.
  Value* last_kept = b.CreateAnd(b.CreateLShr(bits, kDroppedBits), 1);
  Value* rounded = b.CreateAdd(b.CreateAdd(bits, Int(bits, (1 << (kDroppedBits - 1)) - 1)), last_kept);
  Value* normal = b.CreateLShr(b.CreateSub(rounded, Int(bits, kRebias)), kDroppedBits);
  // The floats just above 0.5 are as far apart as subnormal halves, so an addition does the rounding.
  Value* subnormal = b.CreateAnd(bits_of(b.CreateFAdd(magnitude, Float(x, 0.5))), 2 * kLeastNormalHalf - 1);
  Value* size = b.CreateSelect(b.CreateFCmpOLT(magnitude, Float(x, 0x1p-14)), subnormal, normal);
  size = b.CreateSelect(b.CreateFCmpOGE(magnitude, Float(x, 0x1p16)), Int(bits, kHalfInfinity), size);
  size = b.CreateSelect(b.CreateFCmpUNO(x, x), Int(bits, kHalfNan), size);
  return b.CreateTrunc(b.CreateOr(size, b.CreateAnd(b.CreateLShr(bits_of(x), 16), kHalfSign)), halves);
}

}  // namespace suture
