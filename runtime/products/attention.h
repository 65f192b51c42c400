// Computes attention one block of queries at a time, so that the whole matrix of scores is never stored.
#pragma once

#include "runtime/products/matrix_product.h"

namespace suture {

// These are the arguments of the `attention` op in ops.def. Of the extents only `keys` may be 0, and the result must
// have a column stride of 1.
struct Attention {
  DType dtype;  // It is kF32 or kF64.
  absl::Span<const int64_t> batch_shape;
  int64_t rows;
  int64_t keys;
  int64_t depth;
  int64_t width;
  bool is_causal;
  MatrixBatch query, key, value, bias, result;
};

// Returns false if there is no memory for the scores.
bool Run(const Attention& attention, const MatrixRoutines& routines);

}  // namespace suture
