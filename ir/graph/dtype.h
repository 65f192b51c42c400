// Defines the element types of arrays, and scalar values of those types.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace suture {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

enum class DType : uint8_t {
  kBool,
  kI8,
  kI16,
  kI32,
  kI64,
  kU8,
  kU16,
  kU32,
  kU64,
  kF16,
  kBF16,
  kF32,
  kF64,
  kC64,
  kC128
};

inline constexpr DType kAllDTypes[] = {DType::kBool, DType::kI8,  DType::kI16, DType::kI32, DType::kI64,
                                       DType::kU8,   DType::kU16, DType::kU32, DType::kU64, DType::kF16,
                                       DType::kBF16, DType::kF32, DType::kF64, DType::kC64, DType::kC128};

std::string_view Name(DType dtype);      // Returns the name that the IR prints: "f32".
std::string_view LongName(DType dtype);  // Returns the name that array libraries use: "float32".
std::optional<DType> DTypeNamed(std::string_view name);
int ByteSize(DType dtype);

// Complex dtypes do not count as floats. IsInexact covers both.
constexpr bool IsFloat(DType dtype) { return dtype >= DType::kF16 && dtype <= DType::kF64; }
constexpr bool IsComplex(DType dtype) { return dtype >= DType::kC64; }
constexpr bool IsInexact(DType dtype) { return IsFloat(dtype) || IsComplex(dtype); }
constexpr bool IsSigned(DType dtype) { return dtype >= DType::kI8 && dtype <= DType::kI64; }
constexpr bool IsUnsigned(DType dtype) { return dtype >= DType::kU8 && dtype <= DType::kU64; }
constexpr bool IsInteger(DType dtype) { return IsSigned(dtype) || IsUnsigned(dtype); }

// Returns the dtype of the real and imaginary parts, or `dtype` itself if it is real.
constexpr DType PartType(DType dtype) {
  return dtype == DType::kC64 ? DType::kF32 : dtype == DType::kC128 ? DType::kF64 : dtype;
}
// Returns the narrowest complex dtype that holds every value of an inexact dtype.
constexpr DType ComplexType(DType dtype) { return PartType(dtype) == DType::kF64 ? DType::kC128 : DType::kC64; }
// A *narrow* float (f16 or bf16) is only a storage format. Each operation widens it to the dtype that this returns, and
// rounds the result.
constexpr DType ComputeType(DType dtype) { return dtype == DType::kF16 || dtype == DType::kBF16 ? DType::kF32 : dtype; }
constexpr bool IsNarrowFloat(DType dtype) { return ComputeType(dtype) != dtype; }

// This describes an IEEE 754 binary format.
struct FloatFormat {
  int fraction_bits;
  int max_exponent;  // This is also the exponent's bias.

  int min_exponent() const { return 1 - max_exponent; }
  double largest() const;
};
// For a complex dtype, returns the format of its parts.
FloatFormat FormatOf(DType dtype);

// This is large enough for one element of any dtype.
using ElementBytes = std::array<uint64_t, 2>;

// A scalar is one element, whose dtype is stored elsewhere. Integers are extended to 64 bits, and floats to double.
// Equality is bitwise: NaN equals itself, and the two zeros differ.
class Scalar {
 public:
  Scalar() = default;
  static Scalar FromInt(DType dtype, int64_t value);   // Wraps, or rounds if `dtype` is inexact.
  static Scalar FromFloat(DType dtype, double value);  // Rounds, or truncates if `dtype` is an integer.
  static Scalar FromComplex(DType dtype, double real, double imag);
  static Scalar Lowest(DType dtype);  // This is -inf for a float, and for both parts of a complex number.
  static Scalar Highest(DType dtype);
  static Scalar Load(DType dtype, const void* address);
  void Store(DType dtype, void* address) const;

  int64_t as_int() const { return static_cast<int64_t>(bits_); }
  uint64_t as_unsigned() const { return bits_; }
  double as_float() const { return std::bit_cast<double>(bits_); }
  Scalar real() const { return Scalar(bits_); }
  Scalar imag() const { return Scalar(imag_bits_); }
  std::string ToString(DType dtype) const;

  bool operator==(const Scalar&) const = default;

 private:
  explicit Scalar(uint64_t bits, uint64_t imag_bits = 0) : bits_(bits), imag_bits_(imag_bits) {}
  uint64_t bits_ = 0;
  uint64_t imag_bits_ = 0;
};

}  // namespace suture
