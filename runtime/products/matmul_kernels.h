// Declares the micro-kernels of a matrix product, of which each instruction set has its own copy.
//
// This header must hold only plain data. Files built for wider instruction sets include it, and the linker could pick
// their copy of an inline function for every caller.
#pragma once

#include <cstdint>

namespace suture::matmul {

template <typename T>
struct Matrix {
  T* data;
  int64_t row_stride;
  int64_t column_stride;
};

template <typename T>
struct Product {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrix<const T> left;
  Matrix<const T> right;
  Matrix<T> result;
};

// The rounding of an element depends only on the micro-kernel and the depth, never on where in the block it lies. So
// the rows and columns of a product can be cut anywhere.
template <typename T>
struct MicroKernels {
  int64_t lanes;
  int64_t panel_width;

  // The outer-product kernel vectorises over columns, which must be contiguous in `right` and `result`. A *panel* is
  // `panel_width` columns of `right`, and each starts `panel_stride` elements after the one before.
  void (*outer)(const Product<T>& block, int64_t panel_stride, bool accumulate);

  // The dot-product kernel vectorises over the depth, which must be contiguous in both operands. It reads `right` only
  // once, so `right` may be large.
  void (*dot)(const Product<T>& block, bool accumulate);

  // Copies a matrix with any strides to one with contiguous rows. This is how operands are packed.
  void (*copy)(const Matrix<const T>& from, int64_t rows, int64_t columns, T* to, int64_t to_row_stride);

  // Normalises one row, as ScoreRows describes.
  void (*softmax)(T* scores, int64_t visible, int64_t columns, const T* bias, int64_t bias_stride);
};

struct MicroKernelSet {
  MicroKernels<float> f32;
  MicroKernels<double> f64;
  int64_t cache_bytes;  // This is how much of the L2 cache to fill, on typical CPUs with these instructions.
};

extern const MicroKernelSet kBaselineKernels;
#if defined(__x86_64__)
extern const MicroKernelSet kAvx2Kernels;
extern const MicroKernelSet kAvx512Kernels;
#endif

}  // namespace suture::matmul
