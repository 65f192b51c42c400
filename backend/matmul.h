// Matrix products of float32 and float64 on register-tiled kernels.
#pragma once

#include "backend/target.h"
#include "runtime/matrix_product.h"

namespace suture {

// The routine for `target`'s vector instructions. It runs on suture's threads when the product is large enough.
MatrixRoutines MatrixRoutinesFor(const Target& target);

}  // namespace suture
