// Holds what the functions that take arrays of indices share, such as the handling of `mode=`.
#pragma once

#include <cstdint>
#include <vector>

#include "frontend/ops/numpy/advanced_index.h"

namespace suture::numpy {

// Says what `mode=` does with an index that is out of range.
enum class IndexMode : uint8_t { kRaise, kWrap, kClip };
IndexMode ToIndexMode(Trace& trace, Object* mode);

// Applies the mode to an index along an axis of `extent`. kRaise allows a negative index only if `counts_from_end`.
IndexArray ApplyMode(Trace& trace, const Operand& index, const SymInt& extent, IndexMode mode, bool counts_from_end);

// Converts an argument that NumPy casts to `intp`. It declines the dtypes on which NumPy's functions and versions
// disagree.
Operand ToIntegers(Trace& trace, Object* object);

// Converts row-major positions, which must not be negative, to one index for each axis.
std::vector<Value> Unravel(Value positions, const Shape& shape);

// Builds the subscript of `take_along_axis` and `put_along_axis`.
AdvancedIndex IndexAlongAxis(Trace& trace, const Operand& x, Object* indices, int axis);

}  // namespace suture::numpy
