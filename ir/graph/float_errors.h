// Defines the IEEE 754 exceptions that NumPy warns about. NumPy reports some integer errors under the same names.
#pragma once

#include <cstdint>
#include <utility>

#include "ir/graph/dtype.h"

namespace suture {

// These are in the order in which NumPy reports them.
enum class FloatError : uint8_t { kDivideByZero, kOverflow, kInvalid };
inline constexpr FloatError kFloatErrors[] = {FloatError::kDivideByZero, FloatError::kOverflow, FloatError::kInvalid};
inline constexpr int kFloatErrorCount = 3;

// This is a set of errors, with one bit for each.
using FloatErrors = unsigned;
constexpr FloatErrors BitOf(FloatError error) { return 1U << static_cast<unsigned>(error); }
inline constexpr FloatErrors kAllFloatErrors = (1U << kFloatErrorCount) - 1;

// A rule says how to detect an operation's errors from its operands and its result. For floats, a NaN from operands
// without one is invalid. An infinity from finite operands is a division by zero at a pole, and an overflow elsewhere.
enum class ErrorRule : uint8_t {
  kNoPole,
  kGiven,              // The two operands are the conditions themselves: for overflow, and for invalid.
  kPoleAtZeroDivisor,  // The divisor is the last operand.
  kPoleAtZeroBase,     // The base is the first operand.
  kOnlyPoles,
  kIntegerSum,
  kIntegerDifference,
  kIntegerProduct,
  kIntegerNegation,
  kIntegerMagnitude,
  kIntegerDivision,
  kTruncation,  // A float is cast to an integer.
};

// Returns the open interval in which a cast to the integer `dtype` is valid. NumPy converts through a signed integer of
// 32 or 64 bits.
constexpr std::pair<double, double> TruncationRange(DType dtype) {
  constexpr double kBelowInt64 = -0x1.0000000000001p63;
  if (dtype == DType::kU64) return {kBelowInt64, 0x1p64};
  if (dtype == DType::kI64 || dtype == DType::kU32) return {kBelowInt64, 0x1p63};
  return {-0x1p31 - 1, 0x1p31};
}

// A *watch* asks generated code to record the errors of one primitive. The symbol `table` holds the address of a table
// of flags, in which row `row` has one byte for each FloatError.
struct Watch {
  int table = -1;
  int row = 0;

  explicit operator bool() const { return table >= 0; }
  bool operator==(const Watch&) const = default;
};

}  // namespace suture
