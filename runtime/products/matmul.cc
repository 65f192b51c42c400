// Picks a method for a batch of products, and spreads it over threads.
//
// Whatever affects rounding (the method, and where the depth is split) follows from shapes and strides alone. Threads
// only share out whole elements or fixed slices of the depth, so their number never changes a result.
#include "runtime/products/matmul.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "runtime/float_status.h"
#include "runtime/products/matmul_finish.h"
#include "runtime/products/matmul_method.h"
#include "runtime/products/matmul_weights.h"
#include "runtime/scratch.h"
#include "runtime/thread_pool.h"

namespace suture {
namespace matmul {
namespace {

constexpr int64_t kRowQuantum = 24;  // This is a multiple of every register tile's height.

// Work is measured in vector multiply-adds, which take about a cycle each.
constexpr double kParallelWork = 160 << 10;  // With less, waking a sleeping thread costs more than it saves.
constexpr double kTaskWork = 8 << 10;
constexpr double kMostTaskWork = 1 << 28;  // A task cannot be interrupted, and this one takes about 50 ms.
constexpr int64_t kTasksPerThread = 4;

// A result this small has too few tiles to share among threads, so a long depth is split instead (split-K).
constexpr int64_t kSmallResult = int64_t{64} * 64;
constexpr int64_t kSliceDepth = 4096;
constexpr int64_t kMaxSlices = 64;

// Runs all the products of one call.
template <typename T>
class Batch {
 public:
  Batch(const MicroKernels<T>& kernels, int64_t cache_bytes, const MatrixProduct& call)
      : kernels_(kernels),
        call_(call),
        rank_(call.batch_shape.size()),
        first_(FirstProduct(call)),
        method_(kernels, cache_bytes, MergeAxesIntoRows()),
        panel_width_(kernels.panel_width),
        terms_(call, method_.transposed()) {
    for (size_t axis = 0; axis < rank_; ++axis) count_ *= call.batch_shape[axis];
    count_ /= terms_.count;
    if (method_.transposed()) first_ = Transposed(first_);
  }

  void Run() const {
    if (const std::optional<Block>& block = call_.block)
      return method_.transposed() ? RunGrid(block->columns, block->rows) : RunGrid(block->rows, block->columns);
    if (call_.items && call_.items->end - call_.items->begin < call_.items->count) return RunItems(*call_.items);
    const double work = method_.Work(first_);
    if (terms_.count > 1) {
      const bool is_small = work * static_cast<double>(count_ * terms_.count) < kParallelWork;
      return RunPieces(is_small ? 1 : CeilDiv(NumThreads() * kTasksPerThread, count_));
    }
    if (work * static_cast<double>(count_) < kParallelWork) {
      RunWhole(0, count_);
      return;
    }
    const bool mostly_depth = first_.rows * first_.columns <= kSmallResult && first_.depth >= 2 * kSliceDepth;
    const bool is_single = count_ == 1 && !call_.items;
    if (is_single && mostly_depth && TryRunSlices()) return;

    for (const Product<T>& p : {first_, Transposed(first_)}) {
      if (is_single && !method_.transposed() && AgainstWeights<T>::Suits(p) &&
          AgainstWeights<T>(kernels_, call_, p).TryRun())
        return;
    }

    const int64_t threads = NumThreads();
    const int64_t least_pieces = static_cast<int64_t>(work / kMostTaskWork) + 1;
    if (least_pieces == 1 && (threads == 1 || count_ >= threads * kTasksPerThread)) {
      ParallelFor(count_, static_cast<int64_t>(kTaskWork / work) + 1,
                  [&](int64_t begin, int64_t end) { RunWhole(begin, end); });
    } else {
      const int64_t pieces = std::max(CeilDiv(threads * kTasksPerThread, count_), least_pieces);
      RunPieces(static_cast<int64_t>(std::min(static_cast<double>(pieces), work / kTaskWork)));
    }
  }

 private:
  template <typename Element>
  static Matrix<Element> View(const MatrixBatch& m) {
    return {static_cast<Element*>(m.data), m.row_stride, m.column_stride};
  }

  static Product<T> FirstProduct(const MatrixProduct& c) {
    return {c.rows, c.columns, c.depth, View<const T>(c.left), View<const T>(c.right), View<T>(c.result)};
  }

  // Folds batch axes into the rows where it can, since stacked matrices times a single matrix are one tall product.
  // Updates `first_` and `rank_`, and returns `first_`.
  const Product<T>& MergeAxesIntoRows() {
    for (; rank_ > 0; --rank_) {
      const size_t axis = rank_ - 1;
      if (call_.batch_shape[axis] == 1) continue;
      if (call_.right.batch_strides[axis] != 0) break;
      if (first_.rows == 1) {
        first_.left.row_stride = call_.left.batch_strides[axis];
        first_.result.row_stride = call_.result.batch_strides[axis];
      } else if (call_.left.batch_strides[axis] != first_.rows * first_.left.row_stride ||
                 call_.result.batch_strides[axis] != first_.rows * first_.result.row_stride) {
        break;
      }
      first_.rows *= call_.batch_shape[axis];
    }
    return first_;
  }

  void Advance(Product<T>& p, size_t axis, int64_t steps) const {
    (method_.transposed() ? p.right : p.left).data += steps * call_.left.batch_strides[axis];
    (method_.transposed() ? p.left : p.right).data += steps * call_.right.batch_strides[axis];
    p.result.data += steps * call_.result.batch_strides[axis];
  }

  Product<T> At(int64_t index) const {
    Product<T> p = first_;
    for (size_t axis = rank_; index > 0; index /= call_.batch_shape[axis]) {
      --axis;
      Advance(p, axis, index % call_.batch_shape[axis]);
    }
    return p;
  }

  template <typename Use>
  void WithFinishingRunner(Use use) const {
    method_.WithRunner([&](const auto& run) {
      use([&](const Product<T>& p) {
        for (int64_t term = 0; term < terms_.count; ++term) run(terms_.At(p, term), term > 0);
        Finish(kernels_, call_, p, method_.transposed());
      });
    });
  }

  void RunWhole(int64_t begin, int64_t end) const {
    WithFinishingRunner([&](const auto& run) {
      if (rank_ == 0) {
        run(first_);
        return;
      }
      // At divides, which costs as much as a small product, so the last axis is walked by adding strides.
      const int64_t extent = call_.batch_shape[rank_ - 1];
      for (int64_t index = begin; index < end;) {
        const int64_t stop = std::min(end, RoundUp(index + 1, extent));
        Product<T> p = At(index);
        run(p);
        while (++index < stop) {
          Advance(p, rank_ - 1, 1);
          run(p);
        }
      }
    });
  }

  void RunItems(const BatchRange& items) const {
    if (rank_ > 0) return RunWhole(count_ / items.count * items.begin, count_ / items.count * items.end);
    const int64_t rows = (method_.transposed() ? first_.columns : first_.rows) / items.count;
    const auto cut = method_.transposed() ? Columns<T> : Rows<T>;
    WithFinishingRunner(
        [&](const auto& run) { run(cut(first_, items.begin * rows, (items.end - items.begin) * rows)); });
  }

  // Cuts each result into a grid of blocks, of which there are about `pieces` or more.
  void RunPieces(int64_t pieces) const {
    // Each piece reads its own rows of `left` and columns of `right`, and packing them costs more than reading.
    const int64_t left_cost = method_.packs_left() ? 4 : 1;
    const int64_t right_cost = method_.packs_right() ? 4 : 1;
    int64_t height = first_.rows;
    int64_t width = first_.columns;
    while (CeilDiv(first_.rows, height) * CeilDiv(first_.columns, width) < pieces) {
      if (height > kRowQuantum && (width <= panel_width_ || height * left_cost >= width * right_cost)) {
        height = RoundUp(CeilDiv(height, 2), kRowQuantum);
      } else if (width > panel_width_) {
        width = RoundUp(CeilDiv(width, 2), panel_width_);
      } else {
        break;
      }
    }
    RunGrid(height, width);
  }

  void RunGrid(int64_t height, int64_t width) const {
    const int64_t down = CeilDiv(first_.rows, height);
    const int64_t across = CeilDiv(first_.columns, width);
    ParallelFor(count_ * down * across, 1, [&](int64_t begin, int64_t end) {
      WithFinishingRunner([&](const auto& run) {
        for (int64_t i = begin; i < end; ++i) {
          run(Columns(Rows(At(i / across / down), i / across % down * height, height), i % across * width, width));
        }
      });
    });
  }

  // Splits the depth into slices, multiplies them in parallel and adds up the partial results. Returns false if there
  // is no memory for those.
  bool TryRunSlices() const {
    const int64_t depth = RoundUp(std::max(kSliceDepth, CeilDiv(first_.depth, kMaxSlices)), kCacheLineBytes);
    const int64_t slices = CeilDiv(first_.depth, depth);
    const int64_t size = RoundUp(first_.rows * first_.columns, kCacheLineBytes);
    const Scratch scratch(slices * size * sizeof(T));
    T* const sums = reinterpret_cast<T*>(scratch.data());
    if (sums == nullptr) return false;

    // Partial results have the same memory order as the result, which is what the method was planned for.
    const auto partial = [&](int64_t slice) -> Matrix<T> {
      if (first_.result.column_stride == 1) return {sums + slice * size, first_.columns, 1};
      return {sums + slice * size, 1, first_.rows};
    };
    ParallelFor(slices, 1, [&](int64_t begin, int64_t end) {
      method_.WithRunner([&](const auto& run) {
        for (int64_t slice = begin; slice < end; ++slice) {
          Product<T> p = Depths(first_, slice * depth, depth);
          p.result = partial(slice);
          run(p);
        }
      });
    });
    for (int64_t slice = 1; slice < slices; ++slice) {
      for (int64_t i = 0; i < first_.rows * first_.columns; ++i) sums[i] += sums[slice * size + i];
    }
    for (int64_t i = 0; i < first_.rows; ++i) {
      for (int64_t j = 0; j < first_.columns; ++j) *From(first_.result, i, j).data = *From(partial(0), i, j).data;
    }
    Finish(kernels_, call_, first_, method_.transposed());
    return true;
  }

  const MicroKernels<T>& kernels_;
  const MatrixProduct& call_;
  size_t rank_;  // This counts the batch axes that were not merged into rows.
  Product<T> first_;
  BlockedMethod<T> method_;
  int64_t panel_width_;
  SummedProducts terms_;
  int64_t count_ = 1;  // This is the number of result matrices.
};

template <const MicroKernelSet& Set>
void Multiply(const MatrixProduct& call) {
  // The overflow flag is cleared for the duration, or an earlier overflow would make Finish search every result.
  const FloatStatus earlier = ReadFloatStatus() & FE_OVERFLOW;
  if (earlier != 0) WriteFloatStatus(ReadFloatStatus() & ~earlier);
  if (call.dtype == DType::kF32) {
    Batch<float>(Set.f32, Set.cache_bytes, call).Run();
  } else {
    Batch<double>(Set.f64, Set.cache_bytes, call).Run();
  }
  if (earlier != 0) WriteFloatStatus(earlier | ReadFloatStatus());
}

template <const MicroKernelSet& Set>
void Normalize(const ScoreRows& call) {
  const auto run = [&]<typename T>(const MicroKernels<T>& kernels) {
    for (int64_t i = 0; i < call.rows; ++i) {
      kernels.softmax(static_cast<T*>(call.scores.data) + i * call.scores.row_stride,
                      std::min(call.columns, call.visible + i), call.columns,
                      static_cast<const T*>(call.bias.data) + i * call.bias.row_stride, call.bias.column_stride);
    }
  };
  if (call.dtype == DType::kF32) {
    run(Set.f32);
  } else {
    run(Set.f64);
  }
}

template <const MicroKernelSet& Set>
constexpr MatrixRoutines kRoutines = {Multiply<Set>, Normalize<Set>};

}  // namespace
}  // namespace matmul

MatrixRoutines MatrixRoutinesFor([[maybe_unused]] VectorIsa isa) {
#if defined(__x86_64__)
  if (isa == VectorIsa::kAvx512) return matmul::kRoutines<matmul::kAvx512Kernels>;
  if (isa == VectorIsa::kAvx2) return matmul::kRoutines<matmul::kAvx2Kernels>;
#endif
  return matmul::kRoutines<matmul::kBaselineKernels>;
}

}  // namespace suture
