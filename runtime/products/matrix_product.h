// What the routines on matrices are given.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "ir/graph/dtype.h"
#include "ir/schedule/block.h"

namespace suture {

// Strides count elements, and may be zero or negative.
struct MatrixBatch {
  void* data;
  absl::Span<const int64_t> batch_strides;
  int64_t row_stride;
  int64_t column_stride;
};

// Is told of each part of a row-major result once that is final, on the thread that has computed it. `first` is the
// offset of the part's first element.
class Epilogue {
 public:
  virtual void Run(int64_t first, int64_t rows, int64_t columns) const = 0;

 protected:
  ~Epilogue() = default;
};

// Some of the `count` indices of a batch's first axis.
struct Items {
  int64_t begin;
  int64_t end;
  int64_t count;
};

// `result[b] = left[b] @ right[b]` for every index `b` of the batch. All extents are at least 1. The result has a
// column stride of 1, and overlaps neither itself nor an operand. Only with 32 or more rows and columns may its
// first batch stride be 0, which sums the products along that axis.
struct MatrixProduct {
  DType dtype;  // kF32 or kF64.
  absl::Span<const int64_t> batch_shape;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  MatrixBatch left;
  MatrixBatch right;
  MatrixBatch result;
  const Epilogue* epilogue = nullptr;
  std::optional<Block> block;  // Of the result: what one thread computes at a time.
  // Only these, rounded as they would be with any others. Unless they are all, the calling thread works alone.
  std::optional<Items> items;
};

// Cannot fail: without memory for packing, it takes a slower way.
using MatmulFunction = void (*)(const MatrixProduct&);

// Each row of `scores` becomes the softmax of itself plus `bias`, or zeros if that is all -inf. Row `i` sees only its
// first `visible + i` columns, and gets zeros in the others. Rows are contiguous, and padded to a multiple of 64 bytes.
struct ScoreRows {
  DType dtype;
  int64_t rows;
  int64_t columns;
  int64_t visible;
  MatrixBatch scores;
  MatrixBatch bias;
};

// Those for one instruction set.
struct MatrixRoutines {
  MatmulFunction multiply;
  void (*normalize)(const ScoreRows&);
};

}  // namespace suture
