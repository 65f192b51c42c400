#include "ir/arrays/reinterpret.h"

namespace suture {
namespace {

Array PieceOf(const Array& array, int index) {
  Array piece = array;
  piece.viewed_as.reset();
  piece.address.offset = array.address.offset + index;
  return piece;
}

Value WithSameBits(Value x, DType dtype) {
  const bool is_numeric = IsFloat(x.dtype()) == IsFloat(dtype) || x.dtype() == DType::kBool || dtype == DType::kBool;
  return is_numeric ? Cast(x, dtype) : Bitcast(x, dtype);
}

}  // namespace

DType UnsignedOfSize(int64_t bytes) {
  return bytes == 1 ? DType::kU8 : bytes == 2 ? DType::kU16 : bytes == 4 ? DType::kU32 : DType::kU64;
}

bool CanReinterpret(const Array& array, DType dtype) {
  const DType stored = array.storage->dtype;
  if (array.part != Part::kWhole || array.storage->is_tracked) return false;
  return dtype == stored ||
         (!IsComplex(stored) && stored != DType::kBF16 && ByteSize(PartType(dtype)) >= ByteSize(stored));
}

Array Reinterpret(const Array& array, DType dtype) {
  Array view = array;
  view.viewed_as = dtype != array.storage->dtype ? std::optional(dtype) : std::nullopt;
  if (view.pieces() > 1 || array.pieces() > 1) view.map.reset();
  return view;
}

Value JoinPieces(const Array& array, absl::FunctionRef<Value(const Array&)> read) {
  if (!array.viewed_as) return read(array);
  if (IsComplex(array.dtype())) {
    const Value real = JoinPieces(array.Parts(Part::kReal), read);
    return Complex(real, JoinPieces(array.Parts(Part::kImag), read));
  }
  const int width = ByteSize(array.storage->dtype);
  const auto widened = [&](int index) {
    return Cast(WithSameBits(read(PieceOf(array, index)), UnsignedOfSize(width)),
                UnsignedOfSize(ByteSize(array.dtype())));
  };
  Value bits = widened(0);
  for (int i = 1; i < array.pieces(); ++i)
    bits = bits | Apply(Op::kShiftLeft, {widened(i), Like(bits, 8.0 * width * i)});
  return WithSameBits(bits, array.dtype());
}

void SplitIntoPieces(const Array& array, Value value, absl::FunctionRef<void(const Array&, Value)> write) {
  if (!array.viewed_as) return write(array, value);
  if (IsComplex(array.dtype())) {
    SplitIntoPieces(array.Parts(Part::kReal), Real(value), write);
    return SplitIntoPieces(array.Parts(Part::kImag), Imag(value), write);
  }
  const DType stored = array.storage->dtype;
  if (stored == DType::kBool) throw FrozenWrite();  // A storage of bools cannot keep other bits than the lowest.
  const Value bits = WithSameBits(value, UnsignedOfSize(ByteSize(array.dtype())));
  const auto narrowed = [&](Value x) { return WithSameBits(Cast(x, UnsignedOfSize(ByteSize(stored))), stored); };
  Array pieces = PieceOf(array, 0);
  if (array.pieces() == 1) return write(pieces, narrowed(bits));
  // The pieces are one more axis, so that a single pass writes them all.
  pieces.shape.push_back(array.pieces());
  pieces.address.strides.push_back(1);
  Strides steps(array.rank());
  steps.push_back(8 * ByteSize(stored));
  const Value shifts = Cast(bits.builder().Index(pieces.shape, {steps, 0}), bits.dtype());
  write(pieces, narrowed(Apply(Op::kShiftRight, {Unreduce(bits, pieces.shape, {array.rank()}), shifts})));
}

}  // namespace suture
