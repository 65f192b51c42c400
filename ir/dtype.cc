#include "ir/dtype.h"

#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

namespace suture {
namespace {

static_assert(std::endian::native == std::endian::little, "Load and Store copy an integer's low bytes");

struct DTypeInfo {
  std::string_view name;
  std::string_view long_name;
  int bytes;
};

constexpr DTypeInfo kInfo[] = {
    {"bool", "bool", 1},  {"i8", "int8", 1},     {"i16", "int16", 2},   {"i32", "int32", 4},
    {"i64", "int64", 8},  {"u8", "uint8", 1},    {"u16", "uint16", 2},  {"u32", "uint32", 4},
    {"u64", "uint64", 8}, {"f32", "float32", 4}, {"f64", "float64", 8},
};

// C leaves a value out of range undefined. This is what x86 gives, and so what NumPy's users see.
int64_t Truncate(double value, int bits) {
  const double limit = std::ldexp(1.0, bits - 1);
  return static_cast<int64_t>(value >= -limit && value < limit ? value : -limit);
}

}  // namespace

std::string_view Name(DType dtype) { return kInfo[static_cast<int>(dtype)].name; }
std::string_view LongName(DType dtype) { return kInfo[static_cast<int>(dtype)].long_name; }
int ByteSize(DType dtype) { return kInfo[static_cast<int>(dtype)].bytes; }

std::optional<DType> DTypeNamed(std::string_view name) {
  for (DType dtype : kAllDTypes) {
    if (Name(dtype) == name) return dtype;
  }
  return std::nullopt;
}

Scalar Scalar::FromInt(DType dtype, int64_t value) {
  if (dtype == DType::kBool) return Scalar(value != 0 ? 1 : 0);
  if (dtype == DType::kF32) return Scalar(std::bit_cast<uint64_t>(double{static_cast<float>(value)}));
  if (dtype == DType::kF64) return Scalar(std::bit_cast<uint64_t>(static_cast<double>(value)));
  const int unused = 64 - 8 * ByteSize(dtype);
  const uint64_t high = static_cast<uint64_t>(value) << unused;
  return Scalar(IsSigned(dtype) ? static_cast<uint64_t>(static_cast<int64_t>(high) >> unused) : high >> unused);
}

Scalar Scalar::FromFloat(DType dtype, double value) {
  if (dtype == DType::kBool) return Scalar(value != 0 ? 1 : 0);
  if (dtype == DType::kF32) return Scalar(std::bit_cast<uint64_t>(double{static_cast<float>(value)}));
  if (dtype == DType::kF64) return Scalar(std::bit_cast<uint64_t>(value));
  if (dtype == DType::kU64 && value >= 0x1p63) {
    return Scalar(static_cast<uint64_t>(Truncate(value - 0x1p63, 64)) ^ (uint64_t{1} << 63));
  }
  return FromInt(dtype, Truncate(value, ByteSize(dtype) == 8 || dtype == DType::kU32 ? 64 : 32));
}

Scalar Scalar::Lowest(DType dtype) {
  if (IsFloat(dtype)) return FromFloat(dtype, -std::numeric_limits<double>::infinity());
  return IsSigned(dtype) ? Scalar(~uint64_t{0} << (8 * ByteSize(dtype) - 1)) : Scalar(0);
}

Scalar Scalar::Highest(DType dtype) {
  if (IsFloat(dtype)) return FromFloat(dtype, std::numeric_limits<double>::infinity());
  return FromInt(dtype, ~Lowest(dtype).as_int());
}

Scalar Scalar::Load(DType dtype, const void* address) {
  uint64_t bits = 0;
  std::memcpy(&bits, address, ByteSize(dtype));
  if (dtype == DType::kF32) return FromFloat(dtype, std::bit_cast<float>(static_cast<uint32_t>(bits)));
  return dtype == DType::kF64 ? Scalar(bits) : FromInt(dtype, static_cast<int64_t>(bits));
}

void Scalar::Store(DType dtype, void* address) const {
  const uint64_t bits = dtype == DType::kF32 ? std::bit_cast<uint32_t>(static_cast<float>(as_float())) : bits_;
  std::memcpy(address, &bits, ByteSize(dtype));
}

std::string Scalar::ToString(DType dtype) const {
  if (dtype == DType::kBool) return bits_ != 0 ? "true" : "false";
  if (IsSigned(dtype)) return std::to_string(as_int());
  if (IsUnsigned(dtype)) return std::to_string(bits_);
  char digits[32];
  char* end = dtype == DType::kF32 ? std::to_chars(digits, std::end(digits), static_cast<float>(as_float())).ptr
                                   : std::to_chars(digits, std::end(digits), as_float()).ptr;
  const std::string text(digits, end);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace suture
