// Holds what the emitters of math functions share: a wrapper that lets LLVM values be written like numbers, and helpers
// that call code of another vector width. It is private to the vector_math files.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "llvm/IR/IRBuilder.h"

namespace suture::vector_math {

// Wraps a scalar or a vector. Each operator emits one instruction, which for floats rounds once.
class Lanes {
 public:
  Lanes(llvm::IRBuilderBase& builder, llvm::Value* value) : builder_(&builder), value_(value) {}

  llvm::IRBuilderBase& builder() const { return *builder_; }
  llvm::Value* value() const { return value_; }
  llvm::Type* type() const { return value_->getType(); }
  int element_bits() const { return static_cast<int>(type()->getScalarSizeInBits()); }
  bool is_double() const { return type()->getScalarType()->isDoubleTy(); }
  int count() const {
    const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type());
    return vector == nullptr ? 1 : static_cast<int>(vector->getNumElements());
  }

  Lanes With(llvm::Value* value) const { return {*builder_, value}; }
  // Returns a constant of the same type as this value.
  Lanes Splat(double number) const { return With(llvm::ConstantFP::get(type(), number)); }
  Lanes Abs() const { return With(builder_->CreateUnaryIntrinsic(llvm::Intrinsic::fabs, value_)); }

  Lanes operator-() const { return With(builder_->CreateFNeg(value_)); }
  Lanes operator+(Lanes y) const { return With(builder_->CreateFAdd(value_, y.value_)); }
  Lanes operator-(Lanes y) const { return With(builder_->CreateFSub(value_, y.value_)); }
  Lanes operator*(Lanes y) const { return With(builder_->CreateFMul(value_, y.value_)); }
  Lanes operator/(Lanes y) const { return With(builder_->CreateFDiv(value_, y.value_)); }
  Lanes operator+(double y) const { return *this + Splat(y); }
  Lanes operator-(double y) const { return *this - Splat(y); }
  Lanes operator*(double y) const { return *this * Splat(y); }

  // Comparisons return masks, which are false for NaN.
  Lanes operator<(double y) const { return With(builder_->CreateFCmpOLT(value_, Splat(y).value_)); }
  Lanes operator<=(double y) const { return With(builder_->CreateFCmpOLE(value_, Splat(y).value_)); }
  Lanes operator>(double y) const { return With(builder_->CreateFCmpOGT(value_, Splat(y).value_)); }

  // The operators below work on the bits, whatever the type, and keep the type.
  Lanes operator&(Lanes y) const { return FromBits(builder_->CreateAnd(Bits(), y.Bits())); }
  Lanes operator|(Lanes y) const { return FromBits(builder_->CreateOr(Bits(), y.Bits())); }
  Lanes operator^(Lanes y) const { return FromBits(builder_->CreateXor(Bits(), y.Bits())); }
  Lanes operator&(uint64_t y) const { return FromBits(builder_->CreateAnd(Bits(), y)); }
  Lanes operator<<(int places) const { return FromBits(builder_->CreateShl(Bits(), places)); }
  Lanes operator>>(int places) const { return FromBits(builder_->CreateLShr(Bits(), places)); }
  Lanes AddBits(Lanes y) const { return FromBits(builder_->CreateAdd(Bits(), y.Bits())); }
  Lanes SubtractBits(Lanes y) const { return FromBits(builder_->CreateSub(Bits(), y.Bits())); }
  Lanes AnyBit() const { return With(builder_->CreateIsNotNull(Bits())); }

 private:
  llvm::Value* Bits() const {
    return builder_->CreateBitCast(value_, type()->getWithNewType(builder_->getIntNTy(element_bits())));
  }
  Lanes FromBits(llvm::Value* bits) const { return With(builder_->CreateBitCast(bits, type())); }

  llvm::IRBuilderBase* builder_;
  llvm::Value* value_;
};

inline Lanes Select(Lanes mask, Lanes yes, Lanes no) {
  return yes.With(mask.builder().CreateSelect(mask.value(), yes.value(), no.value()));
}

// Applies `emit`, which takes and returns vectors of exactly `width` lanes, to operands of any length.
Lanes MapAtWidth(int width, absl::Span<const Lanes> operands,
                 absl::FunctionRef<llvm::Value*(llvm::ArrayRef<llvm::Value*>)> emit);

// Calls the C function `name` (or its float form) on the lanes in `mask`, and takes the others from `result`. This is a
// slow path, for a mask that is nearly always empty.
Lanes RedoWithLibm(std::string_view name, absl::Span<const Lanes> operands, Lanes mask, Lanes result);

// Calls a pure library function whose result has the type of its arguments.
llvm::Value* CallLibrary(llvm::IRBuilderBase& builder, std::string_view name, llvm::ArrayRef<llvm::Value*> arguments);

}  // namespace suture::vector_math
