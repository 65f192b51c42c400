// Turns the sizes and strides of an array into symbols, and checks that the program lets dynamic sizes vary.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ir/symbolic/layout.h"
#include "ir/symbolic/shape_env.h"

namespace suture {

struct Dimension {
  enum class Policy : uint8_t {
    kStatic,    // The size is a constant.
    kDuck,      // The size shares one symbol with all duck sizes that have the same value in this call.
    kDynamic,   // The size gets its own symbol.
    kUnbacked,  // The size gets its own symbol, which no guard may mention, so it also covers 0 and 1.
  };
  Policy policy = Policy::kStatic;
  Range range;  // The user declares this. A duck size with a declared range does not share its symbol.
};

// Returns the range of the symbol that `dimension` would get.
Range SizesOf(const Dimension& dimension);

// A backed size of 0 or 1, and any size that is out of its range, stays a constant.
SymInt CreateDimension(ShapeEnv& shapes, const Dimension& dimension, int64_t size, std::string source);

// Returns symbolic strides, in elements, for an array that has `extents` and `strides` in this call. A stride that
// follows from the sizes is an expression in `shape`, and `irregular` supplies any other, given its axis. A stride that
// is irrelevant in this call (the axis has extent 1, or the array is empty) is taken to be row-major.
Strides InferStrides(const Shape& shape, absl::Span<const int64_t> extents, absl::Span<const int64_t> strides,
                     absl::FunctionRef<SymInt(int)> irregular);

// The user has marked this size as dynamic.
struct DynamicSize {
  SymInt size;
  Range declared;
  std::string source;
};

// Describes the first guard that pins one of `sizes` to a constant or narrows its declared range, if there is one.
std::optional<std::string> FindContradiction(const ShapeEnv& shapes, absl::Span<const DynamicSize> sizes);

}  // namespace suture
