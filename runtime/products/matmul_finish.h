// Finishes each block of a product's result once it has been computed.
//
// If a partial sum has overflowed, the block is computed again with `left` scaled down, which mends the elements whose
// whole sum is finite. Then the epilogue runs.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "ir/graph/strict.h"
#include "runtime/float_status.h"
#include "runtime/products/matmul_parts.h"
#include "runtime/products/matrix_product.h"
#include "runtime/scratch.h"

namespace suture::matmul {

// A call may sum its products along the first batch axis. SummedProducts says how many products each result sums, and
// how far the operands of one product lie from those of the next.
struct SummedProducts {
  int64_t count = 1;
  int64_t left_step = 0;
  int64_t right_step = 0;

  SummedProducts(const MatrixProduct& call, bool is_transposed) {
    if (call.batch_shape.empty() || call.result.batch_strides[0] != 0) return;
    count = call.batch_shape[0];
    left_step = (is_transposed ? call.right : call.left).batch_strides[0];
    right_step = (is_transposed ? call.left : call.right).batch_strides[0];
  }

  template <typename T>
  Product<T> At(Product<T> first, int64_t term) const {
    first.left.data += term * left_step;
    first.right.data += term * right_step;
    return first;
  }
};

template <typename T>
class OverflowMender {
 public:
  OverflowMender(const MicroKernels<T>& kernels, const SummedProducts& terms)
      : kernels_(kernels), terms_(terms), scratch_((kRows * (kOuterDepth + kColumns) + PanelSize()) * sizeof(T)) {}

  void Mend(const Product<T>& p) const {
    for (int64_t i = 0; i < p.rows && scratch_.data() != nullptr; i += kRows) {
      for (int64_t j = 0; j < p.columns; j += kColumns) MendBlock(Columns(Rows(p, i, kRows), j, kColumns));
    }
  }

 private:
  static constexpr int64_t kRows = 96;
  static constexpr int64_t kColumns = 512;
  static constexpr T kScale = 0x1p-40;  // No sum has enough terms to overflow once they are scaled by this.

  static bool IsFinite(const Matrix<T>& m, int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) {
        if (!std::isfinite(*From(m, i, j).data)) return false;
      }
    }
    return true;
  }

  int64_t PanelSize() const { return kOuterDepth * kernels_.panel_width; }

  void MendBlock(const Product<T>& p) const {
    if (IsFinite(p.result, p.rows, p.columns)) return;
    Product<T> scaled = p;
    scaled.result = {reinterpret_cast<T*>(scratch_.data()), kColumns, 1};
    for (int64_t term = 0; term < terms_.count; ++term) {
      for (int64_t k = 0; k < p.depth; k += kOuterDepth)
        MultiplyScaled(Depths(terms_.At(scaled, term), k, kOuterDepth), term > 0 || k > 0);
    }
    for (int64_t i = 0; i < p.rows; ++i) {
      for (int64_t j = 0; j < p.columns; ++j) {
        T& result = *From(p.result, i, j).data;
        const T sum = *From(scaled.result, i, j).data;
        if (!std::isfinite(result) && std::isfinite(sum)) result = sum / kScale;
      }
    }
  }

  void MultiplyScaled(Product<T> p, bool adds) const {
    T* const left = p.result.data + kRows * kColumns;
    T* const panel = left + kRows * kOuterDepth;
    kernels_.copy(p.left, p.rows, p.depth, left, p.depth);
    std::transform(left, left + p.rows * p.depth, left, [](T x) { return x * kScale; });
    p.left = {left, p.depth, 1};
    for (int64_t j = 0; j < p.columns; j += kernels_.panel_width) {
      Product<T> strip = Columns(p, j, kernels_.panel_width);
      kernels_.copy(strip.right, strip.depth, strip.columns, panel, kernels_.panel_width);
      strip.right = {panel, kernels_.panel_width, 1};
      kernels_.outer(strip, PanelSize(), adds);
    }
  }

  const MicroKernels<T>& kernels_;
  SummedProducts terms_;
  Scratch scratch_;
};

// `is_transposed` says that `part` belongs to the transposed product. If the result sums several products, `part` has
// the operands of the first.
template <typename T>
void Finish(const MicroKernels<T>& kernels, const MatrixProduct& call, const Product<T>& part, bool is_transposed) {
  if ((ReadFloatStatus() & FE_OVERFLOW) != 0) {
    const SummedProducts terms(call, is_transposed);
    if (part.depth * terms.count >= kShortestReorderedSum) OverflowMender<T>(kernels, terms).Mend(part);
  }
  if (call.epilogue == nullptr) return;
  call.epilogue->Run(part.result.data - static_cast<T*>(call.result.data), is_transposed ? part.columns : part.rows,
                     is_transposed ? part.rows : part.columns);
}

}  // namespace suture::matmul
