// What the functions that take arrays of indices share.
#pragma once

#include <cstdint>
#include <vector>

#include "frontend/ops/numpy/advanced_index.h"

namespace suture::numpy {

// What `mode=` does with an index that is out of range.
enum class IndexMode : uint8_t { kRaise, kWrap, kClip };
IndexMode ToIndexMode(Trace& trace, Object* mode);

// An index along an axis of `extent`. Only if it `counts_from_end` may it be negative in kRaise.
IndexArray ApplyMode(Trace& trace, const Operand& index, const SymInt& extent, IndexMode mode, bool counts_from_end);

// An argument that NumPy casts to `intp`. Declines the dtypes on which its functions and versions disagree.
Operand ToIntegers(Trace& trace, Object* object);

// The indices of the elements at these row-major positions, which are not negative.
std::vector<Value> Unravel(Value positions, const Shape& shape);

// The subscript of `take_along_axis` and `put_along_axis`.
AdvancedIndex IndexAlongAxis(Trace& trace, const Operand& x, Object* indices, int axis);

}  // namespace suture::numpy
