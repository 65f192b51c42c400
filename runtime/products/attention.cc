#include "runtime/products/attention.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>

#include "runtime/machine.h"
#include "runtime/scratch.h"
#include "runtime/thread_pool.h"

namespace suture {
namespace {

constexpr int64_t kBlockBytes = kSecondLevelBytes;  // A block of scores stays in the cache.
constexpr int64_t kQueryQuantum = 24;
constexpr int64_t kMostRows = 192;  // Taller blocks would leave threads idle, and skip less of a causal triangle.
constexpr int64_t kMultiplyAddsPerRange = 1 << 20;

class Blocks {
 public:
  Blocks(const Attention& attention, const MatrixRoutines& routines)
      : a_(attention),
        routines_(routines),
        element_bytes_(ByteSize(attention.dtype)),
        row_bytes_((CeilDiv(attention.keys * element_bytes_, kCacheLineBytes) | 1) * kCacheLineBytes) {
    const int64_t most = std::clamp(kBlockBytes / row_bytes_, kQueryQuantum, kMostRows);
    height_ = std::min(a_.rows, CeilDiv(CeilDiv(a_.rows, CeilDiv(a_.rows, most)), kQueryQuantum) * kQueryQuantum);
    per_matrix_ = CeilDiv(a_.rows, height_);
  }

  bool Run() const {
    int64_t count = per_matrix_;
    for (int64_t extent : a_.batch_shape) count *= extent;
    const int64_t work = (height_ + kQueryQuantum) * (a_.keys + 1) * (a_.depth + a_.width);
    std::atomic<bool> had_memory = true;
    ParallelFor(count, CeilDiv(kMultiplyAddsPerRange, work), [&](int64_t begin, int64_t end) {
      const Scratch scores(height_ * row_bytes_);
      if (scores.data() == nullptr) return had_memory.store(false, std::memory_order_relaxed);
      // Under a causal mask the later blocks are larger, so they go first.
      for (int64_t i = begin; i < end; ++i)
        RunBlock(i / per_matrix_, (per_matrix_ - 1 - i % per_matrix_) * height_, scores.data());
    });
    return had_memory.load(std::memory_order_relaxed);
  }

 private:
  // Returns matrix `index` of the batch, starting at `row`.
  MatrixBatch At(const MatrixBatch& matrices, int64_t index, int64_t row) const {
    int64_t offset = row * matrices.row_stride;
    for (size_t axis = a_.batch_shape.size(); axis-- > 0; index /= a_.batch_shape[axis])
      offset += index % a_.batch_shape[axis] * matrices.batch_strides[axis];
    return {static_cast<std::byte*>(matrices.data) + offset * element_bytes_,
            {},
            matrices.row_stride,
            matrices.column_stride};
  }

  void RunBlock(int64_t index, int64_t first, std::byte* memory) const {
    const int64_t rows = std::min(height_, a_.rows - first);
    const int64_t keys = a_.is_causal ? std::min(a_.keys, first + rows) : a_.keys;
    if (keys == 0) {
      for (int64_t i = 0; i < rows; ++i)
        std::memset(At(a_.result, index, first + i).data, 0, a_.width * element_bytes_);
      return;
    }
    const MatrixBatch scores{memory, {}, row_bytes_ / element_bytes_, 1};
    const MatrixBatch key = At(a_.key, index, 0);
    routines_.multiply({a_.dtype,
                        {},
                        rows,
                        keys,
                        a_.depth,
                        At(a_.query, index, first),
                        {key.data, {}, key.column_stride, key.row_stride},
                        scores});
    routines_.normalize({a_.dtype, rows, keys, a_.is_causal ? first + 1 : keys, scores, At(a_.bias, index, first)});
    routines_.multiply(
        {a_.dtype, {}, rows, a_.width, keys, scores, At(a_.value, index, 0), At(a_.result, index, first)});
  }

  const Attention& a_;
  const MatrixRoutines& routines_;
  int64_t element_bytes_;
  int64_t row_bytes_;  // This is an odd number of cache lines, so that rows do not compete for the same cache sets.
  int64_t height_;
  int64_t per_matrix_;
};

}  // namespace

bool Run(const Attention& attention, const MatrixRoutines& routines) { return Blocks(attention, routines).Run(); }

}  // namespace suture
