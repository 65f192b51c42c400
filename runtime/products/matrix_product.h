// Defines the arguments of the matrix routines, which is all that their callers need to know of them.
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

// An epilogue is called on each block of a row-major result once that block is final, on the thread that computed it.
// `first` is the offset of the block's first element.
class Epilogue {
 public:
  virtual void Run(int64_t first, int64_t rows, int64_t columns) const = 0;

 protected:
  ~Epilogue() = default;
};

// Selects the range [begin, end) of the `count` indices on a batch's first axis, as batch tiles do.
struct BatchRange {
  int64_t begin;
  int64_t end;
  int64_t count;
};

// Describes `result[b] = left[b] @ right[b]` for every index `b` of the batch. All extents are at least 1. The result
// has a column stride of 1, and overlaps neither itself nor an operand. As an exception, a result with 32 or more rows
// and columns may have a first batch stride of 0, which sums the products along that axis.
struct MatrixProduct {
  DType dtype;  // It is kF32 or kF64.
  absl::Span<const int64_t> batch_shape;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  MatrixBatch left;
  MatrixBatch right;
  MatrixBatch result;
  const Epilogue* epilogue = nullptr;
  std::optional<Block> block;  // If set, it is the block of the result that one thread computes at a time.
  // If set, only these items are computed, and their rounding does not depend on which they are. The calling thread
  // works alone unless they are the whole batch.
  std::optional<BatchRange> items;
};

// A multiplication cannot fail. Without memory for packing, it takes a slower path.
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

// These are the entry points for one instruction set.
struct MatrixRoutines {
  MatmulFunction multiply;
  void (*normalize)(const ScoreRows&);
};

}  // namespace suture
