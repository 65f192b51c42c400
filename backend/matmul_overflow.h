// Mends the elements of a product in which a partial sum has overflowed although the whole sum does not.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "backend/matmul_kernels.h"

namespace suture::matmul {

// A product that truly overflows in this many elements is not worth mending, which is slow.
inline constexpr int kMostTrueOverflows = 16;

template <typename T>
bool AreFinite(const T* first, int64_t count, int64_t stride) {
  for (int64_t k = 0; k < count; ++k) {
    if (!std::isfinite(first[k * stride])) return false;
  }
  return true;
}

// Both supported processors have a `long double` with four more bits of exponent, so no sum overflows in that.
template <typename T>
T WideElement(const Product<T>& p, const T* row, const T* column) {
  long double sum = 0;
  for (int64_t k = 0; k < p.depth; ++k)
    sum += static_cast<long double>(row[k * p.left.column_stride]) * column[k * p.right.row_stride];
  return static_cast<T>(sum);
}

template <typename T>
void MendOverflows(const Product<T>& p) {
  std::vector<bool> is_column_lost(p.columns);
  int true_overflows = 0;
  for (int64_t i = 0; i < p.rows; ++i) {
    const T* row = p.left.data + i * p.left.row_stride;
    T* results = p.result.data + i * p.result.row_stride;
    if (AreFinite(results, p.columns, p.result.column_stride) || !AreFinite(row, p.depth, p.left.column_stride))
      continue;
    for (int64_t j = 0; j < p.columns; ++j) {
      T& result = results[j * p.result.column_stride];
      if (std::isfinite(result) || is_column_lost[j]) continue;
      const T* column = p.right.data + j * p.right.column_stride;
      is_column_lost[j] = !AreFinite(column, p.depth, p.right.row_stride);
      if (is_column_lost[j]) continue;
      const T mended = WideElement(p, row, column);
      if (std::isfinite(mended)) {
        result = mended;
      } else if (++true_overflows == kMostTrueOverflows) {
        return;
      }
    }
  }
}

}  // namespace suture::matmul
