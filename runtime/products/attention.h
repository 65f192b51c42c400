// Attention, a block of queries at a time, so that the matrix of scores is never stored.
#pragma once

#include "runtime/products/matrix_product.h"

namespace suture {

// As `attention` of ops.def. Only `keys` may be 0, and the result has a column stride of 1.
struct Attention {
  DType dtype;  // kF32 or kF64.
  absl::Span<const int64_t> batch_shape;
  int64_t rows;
  int64_t keys;
  int64_t depth;
  int64_t width;
  bool is_causal;
  MatrixBatch query, key, value, bias, result;
};

// False if there is no memory.
bool Run(const Attention& attention, const MatrixRoutines& routines);

}  // namespace suture
