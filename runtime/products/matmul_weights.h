// Implements the method for products with the weights of a layer, which are large and are read only once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "runtime/products/matmul_finish.h"
#include "runtime/products/matmul_parts.h"
#include "runtime/scratch.h"
#include "runtime/thread_pool.h"

namespace suture::matmul {

inline constexpr int64_t kMostRowsAgainstWeights = 384;
inline constexpr int64_t kStripQuantum = 48;  // This makes whole register tiles, and whole squares to transpose.
inline constexpr int64_t kTallestStrip = 192;

// Multiplies a few hundred rows by a transposed matrix, as a linear layer does. Packing the weights would take a third
// of the time, so this computes the transposed product instead: the weights are read once in place, and only the rows
// are packed, once for all threads. A convolution over few positions already has that transposed form.
template <typename T>
class AgainstWeights {
 public:
  static bool Suits(const Product<T>& p) {
    // A result that is not column-major costs more, since each block of it must be transposed back.
    const int64_t most = p.result.row_stride == 1 ? p.columns : p.columns / 2;
    return p.right.row_stride == 1 && p.rows > kFewRowsIfTransposed &&
           p.rows <= std::min({kMostRowsAgainstWeights, p.depth, most});
  }

  // `p` is the product of `call`, or its transpose.
  AgainstWeights(const MicroKernels<T>& kernels, const MatrixProduct& call, const Product<T>& p)
      : kernels_(kernels),
        call_(call),
        whole_(p),
        rest_(Rows(p, p.rows - RestRows(p.rows, kernels.lanes), p.rows)),
        p_(Transposed(Rows(p, 0, p.rows - rest_.rows))),
        depth_block_(EvenPiece(p.depth, kOuterDepth, kCacheLineBytes / sizeof(T))),
        panels_(CeilDiv(p_.columns, kernels.panel_width)),
        width_(panels_ * kernels.panel_width) {}

  // Returns false, having done nothing, if there is no memory for packing.
  bool TryRun() {
    const Scratch packed(p_.depth * (width_ + rest_.rows) * sizeof(T));
    T* const panels = reinterpret_cast<T*>(packed.data());
    if (panels == nullptr) return false;
    if (rest_.rows > 0 && rest_.left.column_stride != 1) {
      kernels_.copy(rest_.left, rest_.rows, rest_.depth, panels + p_.depth * width_, rest_.depth);
      rest_.left = {panels + p_.depth * width_, rest_.depth, 1};
    }
    ParallelFor(CeilDiv(p_.depth, depth_block_) * panels_, 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        Pack(i / panels_ * depth_block_, i % panels_ * kernels_.panel_width, panels);
    });
    ParallelFor(CeilDiv(p_.rows, kStripQuantum), 1, [&](int64_t begin, int64_t end) {
      std::optional<Scratch> sums;
      if (!IsTransposed()) sums.emplace(kTallestStrip * Stride() * sizeof(T));
      const int64_t height = EvenPiece((end - begin) * kStripQuantum, kTallestStrip, kStripQuantum);
      for (int64_t row = begin * kStripQuantum; row < std::min(end * kStripQuantum, p_.rows); row += height) {
        const int64_t count = std::min(height, end * kStripQuantum - row);
        const Product<T> part = Columns(whole_, row, count);
        if (!sums || sums->data() != nullptr) {
          RunStrip(row, count, panels, sums ? reinterpret_cast<T*>(sums->data()) : nullptr);
        } else {
          MultiplyWithoutBuffer(kernels_, part, depth_block_);
        }
        Finish(kernels_, call_, part, IsTransposed());
      }
    });
    return true;
  }

 private:
  // Returns how many of the last rows go to the dot-product kernel, because they would fill at most half a vector.
  static int64_t RestRows(int64_t rows, int64_t lanes) { return rows % lanes <= lanes / 2 ? rows % lanes : 0; }

  bool IsTransposed() const { return whole_.result.column_stride != 1; }
  int64_t Stride() const { return width_ + kCacheLineBytes / static_cast<int64_t>(sizeof(T)); }

  void Pack(int64_t k, int64_t column, T* panels) const {
    const Product<T> block = Columns(Depths(p_, k, depth_block_), column, kernels_.panel_width);
    kernels_.copy(block.right, block.depth, block.columns, panels + k * width_ + column * block.depth,
                  kernels_.panel_width);
  }

  void RunStrip(int64_t row, int64_t height, const T* panels, T* sums) const {
    const Product<T> strip = Rows(p_, row, height);
    for (int64_t k = 0; k < strip.depth; k += depth_block_) {
      Product<T> block = Depths(strip, k, depth_block_);
      block.right = {panels + k * width_, kernels_.panel_width, 1};
      if (sums != nullptr) block.result = {sums, Stride(), 1};
      kernels_.outer(block, kernels_.panel_width * block.depth, k > 0);
      if (rest_.rows > 0) kernels_.dot(Depths(Columns(rest_, row, height), k, depth_block_), k > 0);
    }
    if (sums != nullptr)
      kernels_.copy({sums, 1, Stride()}, strip.columns, strip.rows, strip.result.data, strip.result.column_stride);
  }

  const MicroKernels<T>& kernels_;
  const MatrixProduct& call_;
  Product<T> whole_;
  Product<T> rest_;
  Product<T> p_;
  int64_t depth_block_;
  int64_t panels_;
  int64_t width_;
};

}  // namespace suture::matmul
