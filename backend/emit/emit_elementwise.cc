#include "backend/emit/emit_elementwise.h"

#include <llvm/IR/IRBuilder.h>

#include <cmath>
#include <cstdint>
#include <stdexcept>

#include "backend/emit/emit_half.h"
#include "backend/emit/emit_parts.h"
#include "backend/math/vector_math.h"

namespace suture {
namespace {

using llvm::ConstantFP;
using llvm::ConstantInt;
using llvm::IRBuilderBase;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

Value* EmitOnFloats(IRBuilderBase& b, Op op, Value* x, Value* y) {
  switch (op) {
    case Op::kAdd: return b.CreateFAdd(x, y);
    case Op::kSub: return b.CreateFSub(x, y);
    case Op::kMul: return b.CreateFMul(x, y);
    // Without the fence, LLVM 19 takes a lane of 0 / 0 for zero if it can see both zeros, and then drops a select that
    // would clear it.
    case Op::kDiv: return b.CreateArithmeticFence(b.CreateFDiv(x, y), x->getType());
    case Op::kRemainder: return b.CreateFRem(x, y);
    case Op::kNeg: return b.CreateFNeg(x);
    case Op::kAbs: return b.CreateUnaryIntrinsic(intrinsic::fabs, x);
    case Op::kMaximum: return b.CreateSelect(b.CreateFCmpUNO(x, x), x, b.CreateSelect(b.CreateFCmpOGT(x, y), x, y));
    case Op::kMinimum: return b.CreateSelect(b.CreateFCmpUNO(x, x), x, b.CreateSelect(b.CreateFCmpOLT(x, y), x, y));
    case Op::kEqual: return b.CreateFCmpOEQ(x, y);
    case Op::kNotEqual: return b.CreateFCmpUNE(x, y);
    case Op::kLess: return b.CreateFCmpOLT(x, y);
    case Op::kLessEqual: return b.CreateFCmpOLE(x, y);
    case Op::kSqrt: return b.CreateUnaryIntrinsic(intrinsic::sqrt, x);
    case Op::kFloor: return b.CreateUnaryIntrinsic(intrinsic::floor, x);
    case Op::kCeil: return b.CreateUnaryIntrinsic(intrinsic::ceil, x);
    case Op::kTrunc: return b.CreateUnaryIntrinsic(intrinsic::trunc, x);
    case Op::kRint: return b.CreateUnaryIntrinsic(intrinsic::rint, x);
    case Op::kCopySign: return b.CreateBinaryIntrinsic(intrinsic::copysign, x, y);
    default: throw std::logic_error("not an operation on floats");
  }
}

// A divisor of 0 or -1 could trap, so it is replaced by 1, and the right answer is selected afterwards.
Value* EmitDivision(IRBuilderBase& b, Op op, bool is_signed, Value* x, Value* y) {
  Value* zero = ConstantInt::get(x->getType(), 0);
  Value* by_zero = b.CreateICmpEQ(y, zero);
  Value* by_minus_one = b.CreateICmpEQ(y, llvm::Constant::getAllOnesValue(x->getType()));
  Value* divisor =
      b.CreateSelect(is_signed ? b.CreateOr(by_zero, by_minus_one) : by_zero, ConstantInt::get(x->getType(), 1), y);
  if (op == Op::kRemainder) return is_signed ? b.CreateSRem(x, divisor) : b.CreateURem(x, divisor);
  Value* quotient =
      is_signed ? b.CreateSelect(by_minus_one, b.CreateNeg(x), b.CreateSDiv(x, divisor)) : b.CreateUDiv(x, divisor);
  return b.CreateSelect(by_zero, zero, quotient);
}

// A division of twice the width is a call, so it is made only if a product needs it.
Value* EmitMulMod(IRBuilderBase& b, bool is_signed, Value* x, Value* y, Value* m) {
  llvm::Type* type = x->getType();
  Value* zero = ConstantInt::get(type, 0);
  Value* modulus =
      b.CreateSelect(is_signed ? b.CreateICmpSGT(m, zero) : b.CreateIsNotNull(m), m, ConstantInt::get(type, 1));
  const auto remainder = [&](Value* p, Value* q) { return is_signed ? b.CreateSRem(p, q) : b.CreateURem(p, q); };
  const auto widen = [&](Value* p) {
    return b.CreateIntCast(p, type->getWithNewBitWidth(2 * type->getScalarSizeInBits()), is_signed);
  };
  Value* product =
      b.CreateBinaryIntrinsic(is_signed ? intrinsic::smul_with_overflow : intrinsic::umul_with_overflow, x, y);
  Value* overflows = b.CreateExtractValue(product, 1);
  const auto block = [&](const char* name) {
    return llvm::BasicBlock::Create(b.getContext(), name, b.GetInsertBlock()->getParent());
  };
  llvm::BasicBlock* narrow = block("mulmod");
  llvm::BasicBlock* wide = block("mulmod.wide");
  llvm::BasicBlock* after = block("");
  b.CreateCondBr(type->isVectorTy() ? b.CreateOrReduce(overflows) : overflows, wide, narrow);
  b.SetInsertPoint(narrow);
  Value* of_narrow = remainder(b.CreateExtractValue(product, 0), modulus);
  b.CreateBr(after);
  b.SetInsertPoint(wide);
  Value* of_wide = b.CreateTrunc(remainder(b.CreateMul(widen(x), widen(y)), widen(modulus)), type);
  b.CreateBr(after);
  b.SetInsertPoint(after);
  llvm::PHINode* rest = b.CreatePHI(type, 2);
  rest->addIncoming(of_narrow, narrow);
  rest->addIncoming(of_wide, wide);
  return is_signed ? b.CreateSelect(b.CreateICmpSLT(rest, zero), b.CreateAdd(rest, modulus), rest) : rest;
}

// Emits exponentiation by squaring, which loops until the exponent of every lane has run out of bits.
Value* EmitIntegerPower(IRBuilderBase& b, Value* x, Value* y) {
  llvm::BasicBlock* before = b.GetInsertBlock();
  llvm::BasicBlock* loop = llvm::BasicBlock::Create(b.getContext(), "power", before->getParent());
  llvm::BasicBlock* after = llvm::BasicBlock::Create(b.getContext(), "", before->getParent());
  b.CreateBr(loop);
  b.SetInsertPoint(loop);
  llvm::PHINode* power = b.CreatePHI(x->getType(), 2);
  llvm::PHINode* base = b.CreatePHI(x->getType(), 2);
  llvm::PHINode* exponent = b.CreatePHI(x->getType(), 2);
  Value* odd = b.CreateTrunc(exponent, x->getType()->getWithNewBitWidth(1));
  Value* result = b.CreateSelect(odd, b.CreateMul(power, base), power);
  Value* rest = b.CreateLShr(exponent, 1);
  power->addIncoming(ConstantInt::get(x->getType(), 1), before);
  power->addIncoming(result, loop);
  base->addIncoming(x, before);
  base->addIncoming(b.CreateMul(base, base), loop);
  exponent->addIncoming(y, before);
  exponent->addIncoming(rest, loop);
  b.CreateCondBr(b.CreateIsNotNull(rest->getType()->isVectorTy() ? b.CreateOrReduce(rest) : rest), loop, after);
  b.SetInsertPoint(after);
  return result;
}

Value* EmitShift(IRBuilderBase& b, Op op, bool is_signed, Value* x, Value* y) {
  Value* most = ConstantInt::get(x->getType(), x->getType()->getScalarSizeInBits() - 1);
  Value* count = b.CreateBinaryIntrinsic(intrinsic::umin, y, most);
  if (op == Op::kShiftRight && is_signed) return b.CreateAShr(x, count);
  Value* shifted = op == Op::kShiftLeft ? b.CreateShl(x, count) : b.CreateLShr(x, count);
  return b.CreateSelect(b.CreateICmpULE(y, most), shifted, ConstantInt::get(x->getType(), 0));
}

Value* EmitOnIntegers(IRBuilderBase& b, Op op, DType dtype, Value* x, Value* y) {
  const bool is_signed = IsSigned(dtype);
  if (dtype == DType::kBool && op == Op::kMaximum) op = Op::kOr;
  if (dtype == DType::kBool && op == Op::kMinimum) op = Op::kAnd;
  switch (op) {
    case Op::kAdd: return b.CreateAdd(x, y);
    case Op::kSub: return b.CreateSub(x, y);
    case Op::kMul: return b.CreateMul(x, y);
    case Op::kQuotient:
    case Op::kRemainder: return EmitDivision(b, op, is_signed, x, y);
    case Op::kPow: return EmitIntegerPower(b, x, y);
    case Op::kNeg: return b.CreateNeg(x);
    case Op::kAbs: return is_signed ? b.CreateBinaryIntrinsic(intrinsic::abs, x, b.getFalse()) : x;
    case Op::kMaximum: return b.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, x, y);
    case Op::kMinimum: return b.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, x, y);
    case Op::kAnd: return b.CreateAnd(x, y);
    case Op::kOr: return b.CreateOr(x, y);
    case Op::kXor: return b.CreateXor(x, y);
    case Op::kNot: return b.CreateNot(x);
    case Op::kShiftLeft:
    case Op::kShiftRight: return EmitShift(b, op, is_signed, x, y);
    case Op::kEqual: return b.CreateICmpEQ(x, y);
    case Op::kNotEqual: return b.CreateICmpNE(x, y);
    case Op::kLess: return is_signed ? b.CreateICmpSLT(x, y) : b.CreateICmpULT(x, y);
    case Op::kLessEqual: return is_signed ? b.CreateICmpSLE(x, y) : b.CreateICmpULE(x, y);
    default: throw std::logic_error("not an operation on integers");
  }
}

// Converts a float to an integer. A value that is out of range gives the lowest integer, as in Scalar::FromFloat.
Value* EmitTruncation(IRBuilderBase& b, Value* x, int bits) {
  Value* limit = ConstantFP::get(x->getType(), std::ldexp(1.0, bits - 1));
  Value* in_range = b.CreateFCmpOLT(b.CreateUnaryIntrinsic(intrinsic::fabs, x), limit);
  return b.CreateFPToSI(b.CreateSelect(in_range, x, b.CreateFNeg(limit)),
                        x->getType()->getWithNewType(b.getIntNTy(bits)));
}

Value* EmitCast(IRBuilderBase& b, const Target& target, DType from, DType to, Value* x) {
  if (from == DType::kF16) return EmitCast(b, target, DType::kF32, to, EmitFromHalf(b, target, x));
  if (from == DType::kBF16) return EmitCast(b, target, DType::kF32, to, EmitFromBfloat(b, x));
  if (to == DType::kBF16) return EmitToBfloat(b, EmitCast(b, target, from, DType::kF32, x));
  // Going through float32 does not round twice, since an integer that float32 cannot hold overflows float16 anyway.
  if (to == DType::kF16) return EmitToHalf(b, target, IsFloat(from) ? x : EmitCast(b, target, from, DType::kF32, x));
  llvm::Type* type = x->getType()->getWithNewType(RegisterType(b, to));
  if (to == DType::kBool) {
    return IsFloat(from) ? b.CreateFCmpUNE(x, ConstantFP::get(x->getType(), 0)) : b.CreateIsNotNull(x);
  }
  if (IsFloat(to)) {
    if (IsFloat(from)) return b.CreateFPCast(x, type);
    return IsSigned(from) ? b.CreateSIToFP(x, type) : b.CreateUIToFP(x, type);
  }
  if (!IsFloat(from)) return b.CreateIntCast(x, type, IsSigned(from));
  if (to != DType::kU64)
    return b.CreateTrunc(EmitTruncation(b, x, to == DType::kI64 || to == DType::kU32 ? 64 : 32), type);
  Value* half = ConstantFP::get(x->getType(), 0x1p63);
  Value* high = b.CreateXor(EmitTruncation(b, b.CreateFSub(x, half), 64), ConstantInt::get(type, uint64_t{1} << 63));
  return b.CreateSelect(b.CreateFCmpOGE(x, half), high, EmitTruncation(b, x, 64));
}

bool MaySetStatus(Value* x) {
  if (auto* select = llvm::dyn_cast<llvm::SelectInst>(x))
    return MaySetStatus(select->getTrueValue()) || MaySetStatus(select->getFalseValue());
  return llvm::isa<llvm::BinaryOperator, llvm::FPTruncInst, llvm::CallInst>(x);
}

// Makes all lanes of `x` be computed. LLVM would otherwise fold the arithmetic and the select that uses it into a
// masked instruction, whose masked-off lanes set no floating-point status flags.
Value* InAllLanes(IRBuilderBase& b, Value* x) {
  return x->getType()->isVectorTy() && x->getType()->isFPOrFPVectorTy() && MaySetStatus(x)
             ? b.CreateArithmeticFence(x, x->getType())
             : x;
}

// Most complex arithmetic is expanded as the graph is built. Only `real`, `imag`, `select` and the multiplication
// inside `prod` remain.
Value* EmitOnComplex(IRBuilderBase& b, Op op, absl::Span<Value* const> operands) {
  Value* x = PartOf(b, operands[op == Op::kSelect ? 1 : 0], 0);
  Value* y = PartOf(b, operands[op == Op::kSelect ? 1 : 0], 1);
  if (op == Op::kReal || op == Op::kImag) return op == Op::kReal ? x : y;
  Value* u = PartOf(b, operands.back(), 0);
  Value* v = PartOf(b, operands.back(), 1);
  if (op == Op::kSelect) return JoinParts(b, b.CreateSelect(operands[0], x, u), b.CreateSelect(operands[0], y, v));
  if (op != Op::kMul) throw std::logic_error("not an operation on complex numbers");
  return JoinParts(b, b.CreateFSub(b.CreateFMul(x, u), b.CreateFMul(y, v)),
                   b.CreateFAdd(b.CreateFMul(x, v), b.CreateFMul(y, u)));
}

}  // namespace

llvm::Type* RegisterType(IRBuilderBase& builder, DType dtype) {
  if (IsComplex(dtype)) {
    llvm::Type* part = RegisterType(builder, PartType(dtype));
    return llvm::StructType::get(part, part);
  }
  if (IsFloat(dtype) && !IsNarrowFloat(dtype))
    return dtype == DType::kF32 ? builder.getFloatTy() : builder.getDoubleTy();
  return builder.getIntNTy(dtype == DType::kBool ? 1 : 8 * ByteSize(dtype));
}

Value* EmitConstant(llvm::Type* like, DType dtype, Scalar value) {
  if (IsComplex(dtype)) {
    llvm::Type* part = like->getStructElementType(0);
    return llvm::ConstantStruct::getAnon(
        {ConstantFP::get(part, value.real().as_float()), ConstantFP::get(part, value.imag().as_float())});
  }
  if (IsNarrowFloat(dtype)) {
    uint16_t bits = 0;
    value.Store(dtype, &bits);
    return ConstantInt::get(like, bits);
  }
  if (IsFloat(dtype)) return ConstantFP::get(like, value.as_float());
  return ConstantInt::get(like, value.as_unsigned(), IsSigned(dtype));
}

Value* EmitElementwise(IRBuilderBase& builder, const Target& target, Op op, DType operand, DType result,
                       absl::Span<Value* const> operands) {
  if (op == Op::kCast) return EmitCast(builder, target, operand, result, operands[0]);
  if (op == Op::kBitcast) {
    return builder.CreateBitCast(operands[0], operands[0]->getType()->getWithNewType(RegisterType(builder, result)));
  }
  if (op == Op::kComplex) return JoinParts(builder, operands[0], operands[1]);
  if (IsComplex(operand)) return EmitOnComplex(builder, op, operands);
  if (op == Op::kSelect)
    return builder.CreateSelect(operands[0], InAllLanes(builder, operands[1]), InAllLanes(builder, operands[2]));
  if (op == Op::kMulMod) return EmitMulMod(builder, IsSigned(operand), operands[0], operands[1], operands[2]);
  if (!IsFloat(operand)) return EmitOnIntegers(builder, op, operand, operands.front(), operands.back());
  if (op == Op::kPow || Info(op).kind == OpKind::kMath) return EmitMath(builder, target, op, operands);
  return EmitOnFloats(builder, op, operands.front(), operands.back());
}

}  // namespace suture
