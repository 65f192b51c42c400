// Implements the general method for a product: cache blocking, with operands packed where that pays.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "runtime/products/matmul_parts.h"
#include "runtime/scratch.h"

namespace suture::matmul {

inline constexpr int64_t kDotDepthBytes = 16 << 10;

// The hardware prefetchers can follow this many rows of a matrix at once.
inline constexpr int64_t kStreams = 16;
// Beyond this depth, blocks only kStreams deep would cost accuracy.
inline constexpr int64_t kMaxStreamedDepth = kStreams * kOuterDepth;

// With at most this many rows, packing `right` costs more than it saves.
inline constexpr int64_t kFewRows = 16;
inline constexpr int64_t kPackedLeftRows = 96;

// A BlockedMethod chooses the micro-kernel, block sizes and packing for a product, and computes any part of it on one
// thread.
template <typename T>
class BlockedMethod {
 public:
  BlockedMethod(const MicroKernels<T>& kernels, int64_t cache_bytes, const Product<T>& p) : kernels_(kernels) {
    const int64_t lanes = kernels.lanes;
    const bool few_columns = 4 * p.columns <= 3 * lanes && p.rows > p.columns;  // They cannot fill a vector.
    const bool deep = p.depth >= 2 * lanes;
    if (few_columns && deep && p.left.column_stride == 1 && p.depth >= 8 * p.columns) {
      transposed_ = dot_ = true;
    } else if (few_columns && deep && p.left.row_stride == 1 && p.rows >= lanes) {
      transposed_ = true;
    } else {
      dot_ = deep && p.right.row_stride == 1 && p.rows <= kFewRowsIfTransposed && p.depth >= 8 * p.rows;
    }
    const Product<T> oriented = transposed_ ? Transposed(p) : p;
    if (dot_) {
      PlanDot(oriented);
    } else {
      PlanOuter(oriented, cache_bytes);
    }
  }

  // Returns whether the runner expects the transpose of the product.
  bool transposed() const { return transposed_; }
  bool packs_left() const { return left_size_ > 0; }
  bool packs_right() const { return right_size_ > 0; }

  double Work(const Product<T>& p) const {
    // Loads and stores count too, or products with a short side would seem free.
    const double vectors = static_cast<double>(p.columns + kernels_.lanes - 1) / static_cast<double>(kernels_.lanes);
    return static_cast<double>(p.rows + 2) * static_cast<double>(p.depth + 2) * vectors;
  }

  // Calls `use` with a *runner*: a function that computes a product. All calls of the runner share one packing buffer.
  // It can also add to the result, if that has contiguous rows.
  template <typename Use>
  void WithRunner(Use use) const {
    const int64_t size = left_size_ + right_size_ + result_size_;
    std::optional<Scratch> scratch;
    T* buffer = size > 0 ? reinterpret_cast<T*>(scratch.emplace(size * sizeof(T)).data()) : nullptr;
    use([&](const Product<T>& p, bool adds = false) {
      if (size == 0 && !dot_ && p.depth <= depth_block_ && p.columns <= column_block_) {
        kernels_.outer(p, kernels_.panel_width, adds);
      } else if (size > 0 && buffer == nullptr) {
        MultiplyWithoutBuffer(kernels_, p, depth_block_, adds);
      } else {
        if (dot_) {
          RunDot(p, adds, buffer);
        } else {
          RunOuter(p, adds, buffer);
        }
      }
    });
  }

 private:
  static constexpr int64_t kSize = sizeof(T);
  static constexpr int64_t kLine = kCacheLineBytes / kSize;

  // Rounds up to an odd number of cache lines, so that rows do not compete for the same cache sets.
  static int64_t PaddedStride(int64_t count) { return (CeilDiv(count, kLine) | 1) * kLine; }

  void PlanDot(const Product<T>& p) {
    depth_block_ = EvenPiece(p.depth, kDotDepthBytes / kSize, kLine);
    if (p.left.column_stride != 1) left_size_ = p.rows * PaddedStride(depth_block_);
  }

  void PlanOuter(const Product<T>& p, int64_t cache_bytes) {
    const bool contiguous = p.right.column_stride == 1 || p.columns == 1;
    const bool compact = std::abs(p.right.row_stride) * std::min(p.depth, kOuterDepth) * kSize <= kFirstLevelBytes;
    const bool few_rows = p.rows <= kFewRows && (p.depth <= kMaxStreamedDepth || p.rows == 1);
    const bool streamed = contiguous && few_rows && !compact && p.columns > kernels_.panel_width;
    // A single row has too little work to hide a late load behind.
    const int64_t streams = p.rows == 1 ? kStreams / 2 : kStreams;
    depth_block_ = streamed ? streams : EvenPiece(p.depth, kOuterDepth, kLine);

    // What is revisited must stay in the cache. That is the result if `right` is streamed, and otherwise `right`.
    const int64_t column_bytes = (streamed ? p.rows + kStreams : depth_block_) * kSize;
    column_block_ = p.columns * column_bytes <= cache_bytes
                        ? p.columns
                        : EvenPiece(p.columns, cache_bytes / column_bytes, kernels_.panel_width);
    if (!contiguous || !(compact || few_rows)) right_size_ = RoundUp(PanelsSize(depth_block_, column_block_), kLine);

    // The micro-kernel reads `left` an element at a time, with any strides. That is slow only if each step is to a new
    // cache line.
    const int64_t left_step = std::abs(p.left.column_stride) * kSize;
    if (left_step > kCacheLineBytes && left_step * depth_block_ > kFirstLevelBytes && !streamed) {
      left_size_ = std::min(p.rows, kPackedLeftRows) * PaddedStride(depth_block_);
    }
    if (p.result.column_stride != 1) result_size_ = p.rows * PaddedStride(column_block_);
  }

  int64_t PanelsSize(int64_t depth, int64_t columns) const {
    return depth * RoundUp(columns, columns < kernels_.panel_width ? kernels_.lanes : kernels_.panel_width);
  }

  Matrix<const T> PackLeft(const Product<T>& p, T* to) const {
    const int64_t stride = PaddedStride(p.depth);
    kernels_.copy(p.left, p.rows, p.depth, to, stride);
    return {to, stride, 1};
  }

  // The rows of a block are too short for the hardware prefetcher.
  static void Prefetch(const Matrix<const T>& m, int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; j += kLine) __builtin_prefetch(From(m, i, j).data);
    }
  }

  Matrix<const T> PackRight(const Product<T>& p, T* to) const {
    const int64_t width = std::min(kernels_.panel_width, RoundUp(p.columns, kernels_.lanes));
    const int64_t step = std::abs(p.right.column_stride) < std::abs(p.right.row_stride) ? kStreams / 2 : p.depth;
    for (int64_t k = 0; k < p.depth; k += step) {
      for (int64_t j = 0; j < p.columns; j += width) {
        if (p.right.column_stride == 1) Prefetch(From(p.right, k + step, j), std::min(step, p.depth - k - step), width);
        kernels_.copy(From(p.right, k, j), std::min(step, p.depth - k), std::min(width, p.columns - j),
                      to + j * p.depth + k * width, width);
      }
    }
    return {to, width, 1};
  }

  void RunDot(const Product<T>& p, bool adds, T* buffer) const {
    for (int64_t k = 0; k < p.depth; k += depth_block_) {
      Product<T> block = Depths(p, k, depth_block_);
      if (packs_left()) block.left = PackLeft(block, buffer);
      kernels_.dot(block, adds || k > 0);
    }
  }

  void RunOuter(const Product<T>& p, bool adds, T* buffer) const {
    for (int64_t j = 0; j < p.columns; j += column_block_) {
      Product<T> block = Columns(p, j, column_block_);
      const Matrix<T> result = block.result;
      if (result_size_ > 0) block.result = {buffer + left_size_ + right_size_, PaddedStride(column_block_), 1};
      for (int64_t k = 0; k < p.depth; k += depth_block_)
        RunOuterBlock(Depths(block, k, depth_block_), adds || k > 0, buffer);
      if (result_size_ > 0) {
        kernels_.copy({block.result.data, 1, block.result.row_stride}, block.columns, block.rows, result.data,
                      result.column_stride);
      }
    }
  }

  void RunOuterBlock(Product<T> p, bool accumulate, T* buffer) const {
    if (packs_right()) p.right = PackRight(p, buffer + left_size_);
    const int64_t panel_stride = kernels_.panel_width * (packs_right() ? p.depth : 1);
    if (!packs_left()) {
      kernels_.outer(p, panel_stride, accumulate);
      return;
    }
    for (int64_t i = 0; i < p.rows; i += kPackedLeftRows) {
      Product<T> strip = Rows(p, i, kPackedLeftRows);
      strip.left = PackLeft(strip, buffer);
      kernels_.outer(strip, panel_stride, accumulate);
    }
  }

  const MicroKernels<T>& kernels_;
  bool transposed_ = false;
  bool dot_ = false;
  int64_t depth_block_ = 0;
  int64_t column_block_ = 0;

  // These are the sizes of the buffer's parts, in elements. A size is zero if that matrix is used in place.
  int64_t left_size_ = 0;
  int64_t right_size_ = 0;
  int64_t result_size_ = 0;
};

}  // namespace suture::matmul
