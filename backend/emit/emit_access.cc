#include "backend/emit/emit_access.h"

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "backend/emit/emit_elementwise.h"
#include "backend/emit/emit_parts.h"

namespace suture {
namespace {

using llvm::Value;

constexpr int64_t kLongestStepToShuffle = 4;

// Emits one load or store of `lanes.count` elements, in the cheapest form that its stride and mask allow.
class VectorAccess {
 public:
  VectorAccess(llvm::IRBuilderBase& builder, const Target& target, const VectorAddress& place, const ActiveLanes& lanes)
      : VectorAccess(builder, target, place, lanes, place.dtype) {}
  // Each lane has `dtype`, which may be wider than the elements in which the step counts.
  VectorAccess(llvm::IRBuilderBase& builder, const Target& target, const VectorAddress& place, const ActiveLanes& lanes,
               DType dtype)
      : b_(builder),
        place_(place),
        count_(lanes.count),
        mask_(lanes.is_dynamic() ? lanes.mask : nullptr),
        one_by_one_(mask_ == nullptr && !target.can_gather(ByteSize(dtype))),
        unit_(MemoryType(builder, place.dtype)),
        element_(MemoryType(builder, dtype)),
        type_(llvm::FixedVectorType::get(element_, count_)),
        alignment_(ByteSize(place.dtype)) {
    const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(place.step);
    if (constant != nullptr && dtype == place.dtype) step_ = constant->getSExtValue();
  }

  Value* Load() const {
    Value* value = llvm::Constant::getNullValue(type_);
    if (IsContiguous()) {
      return InMemoryOrder(mask_ != nullptr
                               ? b_.CreateMaskedLoad(type_, Lowest(), alignment_, InMemoryOrder(mask_), value)
                               : static_cast<Value*>(b_.CreateAlignedLoad(type_, Lowest(), alignment_)));
    }
    if (step_ > 1 && step_ <= kLongestStepToShuffle && mask_ == nullptr && count_ % 2 == 0) return LoadAndShuffle();
    if (!one_by_one_) return b_.CreateMaskedGather(type_, Addresses(), alignment_, mask_, value);
    for (int lane = 0; lane < count_; ++lane) {
      value = b_.CreateInsertElement(value, b_.CreateAlignedLoad(element_, AddressOf(lane), alignment_), lane);
    }
    return value;
  }

  void Store(Value* value) const {
    if (IsContiguous() && mask_ != nullptr) {
      b_.CreateMaskedStore(InMemoryOrder(value), Lowest(), alignment_, InMemoryOrder(mask_));
    } else if (IsContiguous()) {
      b_.CreateAlignedStore(InMemoryOrder(value), Lowest(), alignment_);
    } else if (!one_by_one_) {
      b_.CreateMaskedScatter(value, Addresses(), alignment_, mask_);
    } else {
      for (int lane = 0; lane < count_; ++lane) {
        b_.CreateAlignedStore(b_.CreateExtractElement(value, lane), AddressOf(lane), alignment_);
      }
    }
  }

 private:
  bool IsContiguous() const { return step_ == 1 || step_ == -1; }
  Value* InMemoryOrder(Value* vector) const { return step_ == -1 ? b_.CreateVectorReverse(vector) : vector; }
  Value* Lowest() const { return step_ == -1 ? AddressOf(count_ - 1) : place_.address; }
  Value* AddressOf(int lane) const {
    return b_.CreateGEP(unit_, place_.address, b_.CreateMul(place_.step, b_.getInt64(lane)));
  }
  Value* Addresses() const { return b_.CreateGEP(unit_, place_.address, LaneOffsets(b_, place_.step, count_)); }

  // Loads the elements together with the gaps between them, and shuffles the gaps out. It uses two loads, placed so
  // that nothing is read before the first element or past the last.
  Value* LoadAndShuffle() const {
    const int step = static_cast<int>(step_.value());
    const int length = count_ / 2 * step;
    const int second = (count_ - 1) * step + 1 - length;
    const auto half = [&](int first) {
      return b_.CreateAlignedLoad(llvm::FixedVectorType::get(element_, length),
                                  b_.CreateConstGEP1_32(element_, place_.address, first), alignment_);
    };
    std::vector<int> picks(count_);
    for (int lane = 0; lane < count_; ++lane) picks[lane] = lane * step + (lane < count_ / 2 ? 0 : length - second);
    return b_.CreateShuffleVector(half(0), half(second), picks);
  }

  llvm::IRBuilderBase& b_;
  const VectorAddress& place_;
  int count_;
  Value* mask_;
  bool one_by_one_;
  llvm::Type* unit_;
  llvm::Type* element_;
  llvm::Type* type_;
  llvm::Align alignment_;
  std::optional<int64_t> step_;
};

bool IsScalar(const VectorAddress& place) {
  const auto* step = llvm::dyn_cast<llvm::ConstantInt>(place.step);
  return step != nullptr && step->isZero();
}

// Truncates a vector, or pads it with zeros.
Value* Resize(llvm::IRBuilderBase& builder, Value* vector, int lanes) {
  if (LanesOf(vector) == lanes) return vector;
  std::vector<int> picks(lanes);
  for (int lane = 0; lane < lanes; ++lane) picks[lane] = std::min(lane, LanesOf(vector));
  return builder.CreateShuffleVector(vector, llvm::Constant::getNullValue(vector->getType()), picks);
}

// Accesses contiguous complex elements as one vector of interleaved parts. Any other stride takes one access for the
// real parts and one for the imaginary parts.
class ComplexAccess {
 public:
  ComplexAccess(llvm::IRBuilderBase& builder, const Target& target, const VectorAddress& place,
                const ActiveLanes& lanes)
      : b_(builder), target_(target), place_(place), lanes_(lanes), part_type_(PartType(place.dtype)) {}

  Value* Load() const {
    if (!IsAdjacent()) {
      Value* real = EmitLoad(b_, target_, PlaceOf(0), lanes_);
      return JoinParts(b_, real, EmitLoad(b_, target_, PlaceOf(1), lanes_));
    }
    Value* parts = EmitLoad(b_, target_, {part_type_, place_.address, place_.step}, Doubled());
    Value* real = b_.CreateShuffleVector(parts, llvm::createStrideMask(0, 2, lanes_.width));
    return JoinParts(b_, real, b_.CreateShuffleVector(parts, llvm::createStrideMask(1, 2, lanes_.width)));
  }

  void Store(Value* value) const {
    if (!IsAdjacent()) {
      for (unsigned part : {0, 1}) EmitStore(b_, target_, PlaceOf(part), lanes_, PartOf(b_, value, part));
      return;
    }
    if (LanesOf(value) == 0) value = Splat(b_, lanes_.width, value);
    EmitStore(b_, target_, {part_type_, place_.address, place_.step}, Doubled(),
              Interleave(PartOf(b_, value, 0), PartOf(b_, value, 1)));
  }

 private:
  bool IsAdjacent() const { return place_.step == b_.getInt64(1); }
  VectorAddress PlaceOf(unsigned part) const {
    return {part_type_, b_.CreateConstGEP1_32(MemoryType(b_, part_type_), place_.address, part),
            b_.CreateShl(place_.step, 1)};
  }
  Value* Interleave(Value* even, Value* odd) const {
    return b_.CreateShuffleVector(even, odd, llvm::createInterleaveMask(lanes_.width, 2));
  }
  ActiveLanes Doubled() const {
    return {2 * lanes_.width, 2 * lanes_.count,
            lanes_.mask != nullptr ? Interleave(lanes_.mask, lanes_.mask) : nullptr};
  }

  llvm::IRBuilderBase& b_;
  const Target& target_;
  const VectorAddress& place_;
  const ActiveLanes& lanes_;
  DType part_type_;
};

}  // namespace

llvm::Type* MemoryType(llvm::IRBuilderBase& builder, DType dtype) {
  return RegisterType(builder, dtype == DType::kBool ? DType::kU8 : dtype);
}

int LanesOf(const Value* value) {
  llvm::Type* whole = value->getType();
  const auto* type =
      llvm::dyn_cast<llvm::FixedVectorType>(whole->isStructTy() ? whole->getStructElementType(0) : whole);
  return type != nullptr ? static_cast<int>(type->getNumElements()) : 0;
}

Value* LaneOffsets(llvm::IRBuilderBase& builder, Value* step, int lanes) {
  std::vector<llvm::Constant*> numbers(lanes);
  for (int lane = 0; lane < lanes; ++lane) numbers[lane] = llvm::ConstantInt::get(step->getType(), lane);
  return builder.CreateMul(llvm::ConstantVector::get(numbers), builder.CreateVectorSplat(lanes, step));
}

Value* EmitLoad(llvm::IRBuilderBase& builder, const Target& target, const VectorAddress& place,
                const ActiveLanes& lanes) {
  if (IsComplex(place.dtype)) return ComplexAccess(builder, target, place, lanes).Load();
  Value* value = IsScalar(place) ? builder.CreateAlignedLoad(MemoryType(builder, place.dtype), place.address,
                                                             llvm::Align(ByteSize(place.dtype)))
                                 : Resize(builder, VectorAccess(builder, target, place, lanes).Load(), lanes.width);
  return place.dtype == DType::kBool ? builder.CreateIsNotNull(value) : value;
}

Value* EmitWideLoad(llvm::IRBuilderBase& builder, const Target& target, const VectorAddress& place,
                    const ActiveLanes& lanes, DType dtype) {
  if (IsScalar(place)) return builder.CreateAlignedLoad(MemoryType(builder, dtype), place.address, llvm::Align(1));
  return Resize(builder, VectorAccess(builder, target, place, lanes, dtype).Load(), lanes.width);
}

void EmitStore(llvm::IRBuilderBase& builder, const Target& target, const VectorAddress& place, const ActiveLanes& lanes,
               Value* value) {
  if (IsComplex(place.dtype)) return ComplexAccess(builder, target, place, lanes).Store(value);
  value = builder.CreateZExtOrBitCast(value, value->getType()->getWithNewType(MemoryType(builder, place.dtype)));
  if (IsScalar(place)) {
    builder.CreateAlignedStore(value, place.address, llvm::Align(ByteSize(place.dtype)));
    return;
  }
  value = LanesOf(value) == 0 ? builder.CreateVectorSplat(lanes.count, value) : Resize(builder, value, lanes.count);
  VectorAccess(builder, target, place, lanes).Store(value);
}

}  // namespace suture
