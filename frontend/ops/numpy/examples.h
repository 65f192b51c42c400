// Small arrays and numbers that stand for the user's when the tracer asks NumPy what a function returns.
#pragma once

#include <cstdint>

#include "frontend/ops/numpy/operand.h"

namespace suture::numpy {

// Elements that the function accepts.
struct Filling {
  enum class Kind : uint8_t {
    kRamp,      // 1, 2, 3, ... along the last axis.
    kIdentity,  // In the last two axes. So each row also sums to 1.
    kSpike,     // Only the first is not 0, so the slices along any axis differ.
    kConstant,
  };
  Kind kind = Kind::kRamp;
  double value = 1;  // Of a constant, and of any single number.
};

// How sizes become small. 0 and 1 stay as they are.
struct Shrinking {
  int64_t extent = 2;
  int64_t kept = 0;  // A size that means something to the function.

  int64_t operator()(ShapeEnv& shapes, const SymInt& size) const;
};

// With the dtype, rank and order of axes of `array`, and contiguous only if that is.
Ref ExampleArray(Trace& trace, const Array& array, Shrinking shrink, Filling filling);
// `type` is that of a Python number or NumPy scalar.
Ref ExampleNumber(PyTypeObject* type, double value);

// From the slowest axis in memory to the fastest.
Axes OrderOf(PyArrayObject* array);

}  // namespace suture::numpy
