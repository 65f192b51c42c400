#include "ir/graph/op.h"

#include <iterator>

namespace suture {

std::optional<Op> OpNamed(std::string_view name) {
  for (size_t i = 0; i < std::size(kOps); ++i) {
    if (kOps[i].name == name) return static_cast<Op>(i);
  }
  return std::nullopt;
}

bool Accepts(Op op, DType dtype) {
  switch (Info(op).operands) {
    case OperandTypes::kAny: return true;
    case OperandTypes::kBools: return dtype == DType::kBool;
    case OperandTypes::kBits: return !IsInexact(dtype);
    case OperandTypes::kIntegers: return IsInteger(dtype);
    case OperandTypes::kReals: return IsInteger(dtype) || IsFloat(dtype);
    case OperandTypes::kNumbers: return dtype != DType::kBool;
    case OperandTypes::kFloats: return IsFloat(dtype);
    case OperandTypes::kInexact: return IsInexact(dtype);
    case OperandTypes::kParts: return dtype == PartType(ComplexType(dtype));
    case OperandTypes::kComplex: return IsComplex(dtype);
  }
  return false;
}

bool IsPrimitive(Op op, DType operand, DType result) {
  if (!IsElementwise(op) && !IsReduction(op) && op != Op::kMatmul) return true;
  if (IsComplex(operand) || IsComplex(result)) {
    return op == Op::kComplex || op == Op::kReal || op == Op::kImag || op == Op::kProd;
  }
  return !IsNarrowFloat(operand) || op == Op::kCast || op == Op::kBitcast || op == Op::kSelect;
}

Op Combiner(Op reduction) {
  switch (reduction) {
    case Op::kSum:
    case Op::kCumSum: return Op::kAdd;
    case Op::kProd:
    case Op::kCumProd: return Op::kMul;
    case Op::kMax:
    case Op::kCumMax: return Op::kMaximum;
    default: return Op::kMinimum;
  }
}

Scalar Identity(Op reduction, DType dtype) {
  switch (Combiner(reduction)) {
    // A scan leaves its first element unchanged, whereas a sum turns -0.0 into 0.0.
    case Op::kAdd: return IsScan(reduction) ? Scalar::FromFloat(dtype, -0.0) : Scalar::FromInt(dtype, 0);
    case Op::kMul: return Scalar::FromInt(dtype, 1);
    case Op::kMaximum: return Scalar::Lowest(dtype);
    default: return Scalar::Highest(dtype);
  }
}

}  // namespace suture
