// Makes *examples*: small arrays and numbers that the tracer passes to NumPy to learn what a function returns.
#pragma once

#include <cstdint>

#include "frontend/ops/numpy/operand.h"

namespace suture::numpy {

// Says how to fill an example with elements that the function accepts.
struct Filling {
  enum class Kind : uint8_t {
    kRamp,      // The elements are 1, 2, 3, ... along the last axis.
    kIdentity,  // The last two axes hold an identity matrix, so each row also sums to 1.
    kDominant,  // They hold a matrix with no zeros, which is symmetric and positive definite if it is square.
    kSpike,     // Only the first element is not 0, so the slices along any axis differ.
    kConstant,
  };
  Kind kind = Kind::kRamp;
  double value = 1;  // This is the value of kConstant, and of any scalar argument.
};

// Maps the user's sizes to the small ones of an example. 0 and 1 stay as they are.
struct Shrinking {
  int64_t extent = 2;
  int64_t kept = 0;  // This size is also kept, because it means something to the function.

  int64_t operator()(ShapeEnv& shapes, const SymInt& size) const;
};

// Returns an example with the dtype, rank and memory order of `array`. With `keeps_gaps`, it is contiguous only if
// `array` is, which costs a check if that depends on a size that is known only at run time.
Ref ExampleArray(Trace& trace, const Array& array, Shrinking shrink, Filling filling, bool keeps_gaps);
// `type` is that of a Python number or NumPy scalar.
Ref ExampleNumber(PyTypeObject* type, double value);

// Returns the axes from the slowest in memory to the fastest.
Axes OrderOf(PyArrayObject* array);

}  // namespace suture::numpy
