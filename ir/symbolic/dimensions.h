// How the sizes and strides of an array become symbols, and whether the program lets them stay so.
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
    kStatic,    // A constant.
    kDuck,      // One symbol for all such sizes that are equal now.
    kDynamic,   // A symbol of its own.
    kUnbacked,  // The same, but no guard may depend on it, so it also stands for 0 and 1.
  };
  Policy policy = Policy::kStatic;
  Range range;  // As declared. A duck size that has one is not shared.
};

// The sizes that the symbol of `dimension` stands for.
Range SizesOf(const Dimension& dimension);

// A backed size of 0 or 1, and any size that is out of its range, stays a constant.
SymInt CreateDimension(ShapeEnv& shapes, const Dimension& dimension, int64_t size, std::string source);

// The strides, in elements, of an array with these `extents` and `strides` now. Those that follow from the sizes are
// expressions in `shape`, and `irregular` gives the others by axis. Those that mean nothing now are row-major.
Strides InferStrides(const Shape& shape, absl::Span<const int64_t> extents, absl::Span<const int64_t> strides,
                     absl::FunctionRef<SymInt(int)> irregular);

// A size that the user has promised to vary.
struct DynamicSize {
  SymInt size;
  Range declared;
  std::string source;
};

// Describes the first guard that fixes one of `sizes`, or that cuts off an end of the range declared for it.
std::optional<std::string> FindContradiction(const ShapeEnv& shapes, absl::Span<const DynamicSize> sizes);

}  // namespace suture
