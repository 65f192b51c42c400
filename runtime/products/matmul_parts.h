// Takes sub-blocks of a matrix product, and holds what the methods of computing one have in common.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/machine.h"
#include "runtime/products/matmul_kernels.h"

namespace suture::matmul {

// This limits the depth of a block. Shorter sums are more accurate, and longer ones pass over the result less often.
inline constexpr int64_t kOuterDepth = 384;
// With at most this many rows, packing a transposed `right` costs more than it saves.
inline constexpr int64_t kFewRowsIfTransposed = 32;

inline int64_t RoundUp(int64_t a, int64_t multiple) { return CeilDiv(a, multiple) * multiple; }

// Returns the piece size that cuts `extent` into the fewest nearly equal pieces of at most about `limit`. If there are
// several pieces, the size is a multiple of `quantum`.
inline int64_t EvenPiece(int64_t extent, int64_t limit, int64_t quantum) {
  return extent <= limit ? extent : RoundUp(CeilDiv(extent, CeilDiv(extent, limit)), quantum);
}

template <typename T>
Matrix<T> From(const Matrix<T>& m, int64_t row, int64_t column) {
  return {m.data + row * m.row_stride + column * m.column_stride, m.row_stride, m.column_stride};
}

template <typename T>
Matrix<T> Transposed(const Matrix<T>& m) {
  return {m.data, m.column_stride, m.row_stride};
}

template <typename T>
Product<T> Transposed(const Product<T>& p) {
  return {p.columns, p.rows, p.depth, Transposed(p.right), Transposed(p.left), Transposed(p.result)};
}

// Rows, Columns and Depths restrict a product to at most `count` indices of one dimension, starting at `begin`.
template <typename T>
Product<T> Rows(const Product<T>& p, int64_t begin, int64_t count) {
  return {std::min(count, p.rows - begin), p.columns, p.depth,
          From(p.left, begin, 0),          p.right,   From(p.result, begin, 0)};
}

template <typename T>
Product<T> Columns(const Product<T>& p, int64_t begin, int64_t count) {
  return {
      p.rows, std::min(count, p.columns - begin), p.depth, p.left, From(p.right, 0, begin), From(p.result, 0, begin)};
}

template <typename T>
Product<T> Depths(const Product<T>& p, int64_t begin, int64_t count) {
  return {p.rows,  p.columns, std::min(count, p.depth - begin), From(p.left, 0, begin), From(p.right, begin, 0),
          p.result};
}

// This is the fallback when there is no memory for packing. It takes one column at a time, since a single column is
// contiguous whatever its stride.
template <typename T>
void MultiplyWithoutBuffer(const MicroKernels<T>& kernels, const Product<T>& p, int64_t depth_block,
                           bool adds = false) {
  for (int64_t k = 0; k < p.depth; k += depth_block) {
    for (int64_t j = 0; j < p.columns; ++j) kernels.outer(Columns(Depths(p, k, depth_block), j, 1), 0, adds || k > 0);
  }
}

}  // namespace suture::matmul
