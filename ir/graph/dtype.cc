#include "ir/graph/dtype.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>

namespace suture {
namespace {

static_assert(std::endian::native == std::endian::little, "Load and Store copy an integer's low bytes");

struct DTypeInfo {
  std::string_view name;
  std::string_view long_name;
  int bytes;
  FloatFormat format = {};
};

constexpr DTypeInfo kInfo[] = {
    {"bool", "bool", 1},
    {"i8", "int8", 1},
    {"i16", "int16", 2},
    {"i32", "int32", 4},
    {"i64", "int64", 8},
    {"u8", "uint8", 1},
    {"u16", "uint16", 2},
    {"u32", "uint32", 4},
    {"u64", "uint64", 8},
    {"f16", "float16", 2, {10, 15}},
    {"bf16", "bfloat16", 2, {7, 127}},
    {"f32", "float32", 4, {23, 127}},
    {"f64", "float64", 8, {52, 1023}},
    {"c64", "complex64", 8},
    {"c128", "complex128", 16},
};

constexpr uint64_t kNarrowSign = 0x8000;

// Returns the exponent of the unit in the last place of `value`, which must be finite.
int UnitExponent(FloatFormat format, double value) {
  return std::max(std::ilogb(value), format.min_exponent()) - format.fraction_bits;
}

double Round(DType dtype, double value) {
  if (dtype == DType::kF32) return static_cast<float>(value);
  if (dtype == DType::kBF16) value = static_cast<float>(value);  // It rounds twice, as hardware does.
  if (dtype == DType::kF64 || !std::isfinite(value)) return value;
  const FloatFormat format = FormatOf(dtype);
  const int unit = UnitExponent(format, value);
  const double rounded = std::ldexp(std::rint(std::ldexp(value, -unit)), unit);
  return std::fabs(rounded) > format.largest() ? std::copysign(kInfinity, value) : rounded;
}

// `value` must be representable in the format.
uint64_t EncodeNarrow(FloatFormat format, double value) {
  const uint64_t sign = std::signbit(value) ? kNarrowSign : 0;
  const uint64_t one = uint64_t{1} << format.fraction_bits;
  if (!std::isfinite(value)) return sign | (kNarrowSign - one) | (std::isnan(value) ? one / 2 : 0);
  const int unit = UnitExponent(format, value);
  // The leading bit of a normal number carries into the exponent.
  return sign | ((unit - UnitExponent(format, 0)) * one + static_cast<uint64_t>(std::ldexp(std::fabs(value), -unit)));
}

double DecodeNarrow(FloatFormat format, uint64_t bits) {
  const double sign = (bits & kNarrowSign) != 0 ? -1 : 1;
  const uint64_t size = bits & ~kNarrowSign;
  const uint64_t one = uint64_t{1} << format.fraction_bits;
  if (size >= kNarrowSign - one) return std::copysign(size % one == 0 ? kInfinity : std::nan(""), sign);
  const int doublings = std::max(static_cast<int>(size / one) - 1, 0);
  return sign * std::ldexp(static_cast<double>(size - doublings * one), UnitExponent(format, 0) + doublings);
}

// C leaves the conversion of an out-of-range value undefined. This matches x86, and so what NumPy's users see.
int64_t Truncate(double value, int bits) {
  const double limit = std::ldexp(1.0, bits - 1);
  return static_cast<int64_t>(value >= -limit && value < limit ? value : -limit);
}

}  // namespace

std::string_view Name(DType dtype) { return kInfo[static_cast<int>(dtype)].name; }
std::string_view LongName(DType dtype) { return kInfo[static_cast<int>(dtype)].long_name; }
int ByteSize(DType dtype) { return kInfo[static_cast<int>(dtype)].bytes; }
FloatFormat FormatOf(DType dtype) { return kInfo[static_cast<int>(PartType(dtype))].format; }

double FloatFormat::largest() const { return std::ldexp(2 - std::ldexp(1.0, -fraction_bits), max_exponent); }

std::optional<DType> DTypeNamed(std::string_view name) {
  for (DType dtype : kAllDTypes) {
    if (Name(dtype) == name) return dtype;
  }
  return std::nullopt;
}

Scalar Scalar::FromInt(DType dtype, int64_t value) {
  if (dtype == DType::kBool) return Scalar(value != 0 ? 1 : 0);
  if (ComputeType(PartType(dtype)) == DType::kF32)
    return FromFloat(dtype, static_cast<float>(value));  // Skipping double avoids rounding twice.
  if (IsInexact(dtype)) return FromFloat(dtype, static_cast<double>(value));
  const int unused = 64 - 8 * ByteSize(dtype);
  const uint64_t high = static_cast<uint64_t>(value) << unused;
  return Scalar(IsSigned(dtype) ? static_cast<uint64_t>(static_cast<int64_t>(high) >> unused) : high >> unused);
}

Scalar Scalar::FromFloat(DType dtype, double value) {
  if (dtype == DType::kBool) return Scalar(value != 0 ? 1 : 0);
  if (IsInexact(dtype)) return Scalar(std::bit_cast<uint64_t>(Round(PartType(dtype), value)));
  if (dtype == DType::kU64 && value >= 0x1p63) {
    return Scalar(static_cast<uint64_t>(Truncate(value - 0x1p63, 64)) ^ (uint64_t{1} << 63));
  }
  return FromInt(dtype, Truncate(value, ByteSize(dtype) == 8 || dtype == DType::kU32 ? 64 : 32));
}

Scalar Scalar::FromComplex(DType dtype, double real, double imag) {
  return Scalar(FromFloat(dtype, real).bits_, FromFloat(dtype, imag).bits_);
}

Scalar Scalar::Lowest(DType dtype) {
  if (IsComplex(dtype)) return FromComplex(dtype, -kInfinity, -kInfinity);
  if (IsFloat(dtype)) return FromFloat(dtype, -kInfinity);
  return IsSigned(dtype) ? Scalar(~uint64_t{0} << (8 * ByteSize(dtype) - 1)) : Scalar(0);
}

Scalar Scalar::Highest(DType dtype) {
  if (IsComplex(dtype)) return FromComplex(dtype, kInfinity, kInfinity);
  if (IsFloat(dtype)) return FromFloat(dtype, kInfinity);
  return FromInt(dtype, ~Lowest(dtype).as_int());
}

Scalar Scalar::Load(DType dtype, const void* address) {
  if (const DType part = PartType(dtype); IsComplex(dtype)) {
    return Scalar(Load(part, address).bits_, Load(part, static_cast<const std::byte*>(address) + ByteSize(part)).bits_);
  }
  uint64_t bits = 0;
  std::memcpy(&bits, address, ByteSize(dtype));
  if (IsNarrowFloat(dtype)) return Scalar(std::bit_cast<uint64_t>(DecodeNarrow(FormatOf(dtype), bits)));
  if (dtype == DType::kF32) return FromFloat(dtype, std::bit_cast<float>(static_cast<uint32_t>(bits)));
  return dtype == DType::kF64 ? Scalar(bits) : FromInt(dtype, static_cast<int64_t>(bits));
}

void Scalar::Store(DType dtype, void* address) const {
  if (const DType part = PartType(dtype); IsComplex(dtype)) {
    real().Store(part, address);
    imag().Store(part, static_cast<std::byte*>(address) + ByteSize(part));
    return;
  }
  uint64_t bits = bits_;
  if (dtype == DType::kF32) bits = std::bit_cast<uint32_t>(static_cast<float>(as_float()));
  if (IsNarrowFloat(dtype)) bits = EncodeNarrow(FormatOf(dtype), as_float());
  std::memcpy(address, &bits, ByteSize(dtype));
}

std::string Scalar::ToString(DType dtype) const {
  if (dtype == DType::kBool) return bits_ != 0 ? "true" : "false";
  if (IsSigned(dtype)) return std::to_string(as_int());
  if (IsUnsigned(dtype)) return std::to_string(bits_);
  if (const DType part = PartType(dtype); IsComplex(dtype)) {
    return real().ToString(part) + (std::signbit(imag().as_float()) ? "" : "+") + imag().ToString(part) + "j";
  }
  char digits[32];
  char* end = dtype != DType::kF64 ? std::to_chars(digits, std::end(digits), static_cast<float>(as_float())).ptr
                                   : std::to_chars(digits, std::end(digits), as_float()).ptr;
  const std::string text(digits, end);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace suture
