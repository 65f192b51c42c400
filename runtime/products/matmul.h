// Multiplies float32 and float64 matrices with register-tiled micro-kernels.
#pragma once

#include "runtime/machine.h"
#include "runtime/products/matrix_product.h"

namespace suture {

// The routines use the vector instructions of `isa`. They run on suture's threads when the product is large enough.
MatrixRoutines MatrixRoutinesFor(VectorIsa isa);

}  // namespace suture
