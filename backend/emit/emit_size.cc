#include "backend/emit/emit_size.h"

namespace suture {

using llvm::Value;

Value* SizeEmitter::operator()(const SymInt& size) {
  if (size.is_constant()) return b_.getInt64(size.constant());
  if (const auto known = known_.find(size); known != known_.end()) return known->second;
  Value* sum = size.constant() != 0 ? b_.getInt64(size.constant()) : nullptr;
  for (const SymInt::Term& term : size.terms()) {
    Value* product = term.coefficient != 1 ? b_.getInt64(term.coefficient) : nullptr;
    for (const auto& atom : term.factors)
      product = product != nullptr ? b_.CreateMul(product, Emit(*atom)) : Emit(*atom);
    sum = sum != nullptr ? b_.CreateAdd(sum, product) : product;
  }
  return known_[size] = sum;
}

Value* SizeEmitter::Emit(const SymInt::Atom& atom) {
  using Kind = SymInt::Atom::Kind;
  if (atom.kind == Kind::kSymbol) return read_symbol_(b_, atom.symbol);
  Value* left = (*this)(atom.left);
  Value* right = (*this)(atom.right);
  if (atom.kind == Kind::kFloorDiv) return FloorQuotient(left, right);
  return b_.CreateBinaryIntrinsic(atom.kind == Kind::kMin ? llvm::Intrinsic::smin : llvm::Intrinsic::smax, left, right);
}

Value* SizeEmitter::FloorQuotient(Value* dividend, Value* divisor) {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(divisor);
  if (constant != nullptr && constant->getValue().isPowerOf2() && !constant->isNegative()) {
    return b_.CreateAShr(dividend, constant->getValue().logBase2());
  }
  Value* negative = b_.CreateIsNeg(divisor);
  dividend = b_.CreateSelect(negative, b_.CreateNeg(dividend), dividend);
  divisor = b_.CreateSelect(negative, b_.CreateNeg(divisor), divisor);
  divisor = b_.CreateSelect(b_.CreateIsNull(divisor), b_.getInt64(1), divisor);
  // For a negative `a`, a // b is ~(~a // b).
  Value* sign = b_.CreateAShr(dividend, 63);
  return b_.CreateXor(b_.CreateUDiv(b_.CreateXor(dividend, sign), divisor), sign);
}

}  // namespace suture
