// Converts a packed list to an array, as `np.array` does.
#pragma once

#include "frontend/ops/numpy/operand.h"

namespace suture::numpy {

// Returns nullopt unless the object is a packed list. Throws Retrace if it is so long that it should be.
std::optional<Operand> FromPackedList(Trace& trace, Object* list, std::optional<DType> dtype);

}  // namespace suture::numpy
