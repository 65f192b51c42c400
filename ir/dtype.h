// Element types, and single values of them.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace suture {

enum class DType : uint8_t { kBool, kI8, kI16, kI32, kI64, kU8, kU16, kU32, kU64, kF32, kF64 };

inline constexpr DType kAllDTypes[] = {DType::kBool, DType::kI8,  DType::kI16, DType::kI32, DType::kI64, DType::kU8,
                                       DType::kU16,  DType::kU32, DType::kU64, DType::kF32, DType::kF64};

std::string_view Name(DType dtype);      // As the IR prints it: "f32".
std::string_view LongName(DType dtype);  // As array libraries name it: "float32".
std::optional<DType> DTypeNamed(std::string_view name);
int ByteSize(DType dtype);

constexpr bool IsFloat(DType dtype) { return dtype >= DType::kF32; }
constexpr bool IsSigned(DType dtype) { return dtype >= DType::kI8 && dtype <= DType::kI64; }
constexpr bool IsUnsigned(DType dtype) { return dtype >= DType::kU8 && dtype <= DType::kU64; }
constexpr bool IsInteger(DType dtype) { return IsSigned(dtype) || IsUnsigned(dtype); }

// One element, whose dtype is kept elsewhere. Integers are extended to 64 bits and floats widened to double.
// Equality is of bits: NaN equals itself, and the two zeros differ.
class Scalar {
 public:
  Scalar() = default;
  static Scalar FromInt(DType dtype, int64_t value);   // Wraps, or rounds if `dtype` is a float.
  static Scalar FromFloat(DType dtype, double value);  // Rounds, or truncates if `dtype` is an integer.
  static Scalar Lowest(DType dtype);                   // -inf for floats.
  static Scalar Highest(DType dtype);
  static Scalar Load(DType dtype, const void* address);
  void Store(DType dtype, void* address) const;

  int64_t as_int() const { return static_cast<int64_t>(bits_); }
  uint64_t as_unsigned() const { return bits_; }
  double as_float() const { return std::bit_cast<double>(bits_); }
  std::string ToString(DType dtype) const;

  bool operator==(const Scalar&) const = default;

 private:
  explicit Scalar(uint64_t bits) : bits_(bits) {}
  uint64_t bits_ = 0;
};

}  // namespace suture
