// Picks a method for a product, cuts it into blocks that fit the caches, and spreads it over threads.
//
// Whatever affects rounding (the method, and where the depth is cut) follows from shapes and strides alone. Threads
// only share out whole elements or fixed slices of the depth, so their number never changes a result.
#include "backend/matmul.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "backend/matmul_kernels.h"
#include "runtime/scratch.h"
#include "runtime/thread_pool.h"

namespace suture {
namespace matmul {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kFirstLevelBytes = 32 << 10;

// Short sums are the more accurate ones, and long ones pass over the result less often.
constexpr int64_t kOuterDepth = 384;
constexpr int64_t kDotDepthBytes = 16 << 10;

// Rows of a matrix that the hardware prefetchers can follow at once.
constexpr int64_t kStreams = 16;
constexpr int64_t kMaxStreamedDepth = kStreams * kOuterDepth;  // Beyond this, blocks so short cost accuracy.

// Up to here, packing `right` costs more than it saves.
constexpr int64_t kFewRows = 16;
constexpr int64_t kFewRowsIfTransposed = 32;

constexpr int64_t kMostRowsAgainstWeights = 384;
constexpr int64_t kStripQuantum = 48;  // Whole tiles, and whole squares to transpose.
constexpr int64_t kTallestStrip = 192;

constexpr int64_t kPackedLeftRows = 96;
constexpr int64_t kRowQuantum = 24;  // A multiple of every tile's height.

// Work counts vector multiply-adds, which take about a cycle each.
constexpr double kParallelWork = 160 << 10;  // With less, waking a sleeping thread costs more than it saves.
constexpr double kTaskWork = 8 << 10;
constexpr int64_t kTasksPerThread = 4;

// A result this small has too few tiles to share out, so a long depth is shared instead.
constexpr int64_t kSmallResult = int64_t{64} * 64;
constexpr int64_t kSliceDepth = 4096;
constexpr int64_t kMaxSlices = 64;

int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
int64_t RoundUp(int64_t a, int64_t multiple) { return CeilDiv(a, multiple) * multiple; }

// The size of the fewest, nearly equal pieces of at most about `limit`.
int64_t EvenPiece(int64_t extent, int64_t limit, int64_t quantum) {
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

// Each of these takes at most `count`, from `begin` on.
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

// A single column is contiguous whatever its stride.
template <typename T>
void MultiplyWithoutBuffer(const Kernels<T>& kernels, const Product<T>& p, int64_t depth_block) {
  for (int64_t k = 0; k < p.depth; k += depth_block) {
    for (int64_t j = 0; j < p.columns; ++j) kernels.outer(Columns(Depths(p, k, depth_block), j, 1), 0, k > 0);
  }
}

// `part` may be of the transposed product.
template <typename T>
void Finish(const MatrixProduct& call, const Product<T>& part, bool is_transposed) {
  if (call.epilogue == nullptr) return;
  call.epilogue->Run(part.result.data - static_cast<T*>(call.result.data), is_transposed ? part.columns : part.rows,
                     is_transposed ? part.rows : part.columns);
}

// How to compute, on one thread, any part of a product.
template <typename T>
class Method {
 public:
  Method(const Kernels<T>& kernels, int64_t cache_bytes, const Product<T>& p) : kernels_(kernels) {
    const int64_t lanes = kernels.lanes;
    const bool few_columns = 4 * p.columns <= 3 * lanes && p.rows > p.columns;  // Too few to fill a vector.
    const bool deep = p.depth >= 2 * lanes;
    if (few_columns && deep && p.left.column_stride == 1 && p.depth >= 8 * p.columns) {
      transposed_ = dot_ = true;
    } else if (few_columns && deep && p.left.row_stride == 1 && p.rows >= lanes) {
      transposed_ = true;
    } else {
      dot_ = deep && p.right.row_stride == 1 && p.rows <= kFewRowsIfTransposed && p.depth >= 8 * p.rows;
    }
    const Product<T> oriented = transposed_ ? Transposed(p) : p;
    dot_ ? PlanDot(oriented) : PlanOuter(oriented, cache_bytes);
  }

  // Whether `Run` expects the transpose of the product.
  bool transposed() const { return transposed_; }
  bool packs_left() const { return left_size_ > 0; }
  bool packs_right() const { return right_size_ > 0; }

  double Work(const Product<T>& p) const {
    // Loads and stores count too, or products with a short side would seem free.
    const double vectors = static_cast<double>(p.columns + kernels_.lanes - 1) / static_cast<double>(kernels_.lanes);
    return static_cast<double>(p.rows + 2) * static_cast<double>(p.depth + 2) * vectors;
  }

  // Calls `use` with a function that computes a product, all its calls sharing one buffer.
  template <typename Use>
  void WithRunner(Use use) const {
    const int64_t size = left_size_ + right_size_ + result_size_;
    std::optional<Scratch> scratch;
    T* buffer = size > 0 ? reinterpret_cast<T*>(scratch.emplace(size * sizeof(T)).data()) : nullptr;
    use([&](const Product<T>& p) {
      if (size == 0 && !dot_ && p.depth <= depth_block_ && p.columns <= column_block_) {
        kernels_.outer(p, kernels_.panel_width, false);
      } else if (size > 0 && buffer == nullptr) {
        MultiplyWithoutBuffer(kernels_, p, depth_block_);
      } else {
        dot_ ? RunDot(p, buffer) : RunOuter(p, buffer);
      }
    });
  }

 private:
  static constexpr int64_t kSize = sizeof(T);
  static constexpr int64_t kLine = kCacheLine / kSize;

  // An odd number of cache lines, so that rows do not compete for the same sets.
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
    const int64_t streams = p.rows == 1 ? kStreams / 2 : kStreams;  // One row has no work to hide a late load behind.
    depth_block_ = streamed ? streams : EvenPiece(p.depth, kOuterDepth, kLine);

    // What is revisited must stay in the cache: the result if `right` streams by, else `right`.
    const int64_t column_bytes = (streamed ? p.rows + kStreams : depth_block_) * kSize;
    column_block_ = p.columns * column_bytes <= cache_bytes
                        ? p.columns
                        : EvenPiece(p.columns, cache_bytes / column_bytes, kernels_.panel_width);
    if (!contiguous || !(compact || few_rows)) right_size_ = RoundUp(PanelsSize(depth_block_, column_block_), kLine);

    // Tiles read `left` an element at a time, with any strides. That is slow only if each step is to a new cache line.
    const int64_t left_step = std::abs(p.left.column_stride) * kSize;
    if (left_step > kCacheLine && left_step * depth_block_ > kFirstLevelBytes && !streamed) {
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

  Matrix<const T> PackRight(const Product<T>& p, T* to) const {
    const int64_t width = std::min(kernels_.panel_width, RoundUp(p.columns, kernels_.lanes));
    const int64_t step = std::abs(p.right.column_stride) < std::abs(p.right.row_stride) ? kStreams / 2 : p.depth;
    for (int64_t k = 0; k < p.depth; k += step) {
      for (int64_t j = 0; j < p.columns; j += width) {
        kernels_.copy(From(p.right, k, j), std::min(step, p.depth - k), std::min(width, p.columns - j),
                      to + j * p.depth + k * width, width);
      }
    }
    return {to, width, 1};
  }

  void RunDot(const Product<T>& p, T* buffer) const {
    for (int64_t k = 0; k < p.depth; k += depth_block_) {
      Product<T> block = Depths(p, k, depth_block_);
      if (packs_left()) block.left = PackLeft(block, buffer);
      kernels_.dot(block, k > 0);
    }
  }

  void RunOuter(const Product<T>& p, T* buffer) const {
    for (int64_t j = 0; j < p.columns; j += column_block_) {
      Product<T> block = Columns(p, j, column_block_);
      const Matrix<T> result = block.result;
      if (result_size_ > 0) block.result = {buffer + left_size_ + right_size_, PaddedStride(column_block_), 1};
      for (int64_t k = 0; k < p.depth; k += depth_block_) RunOuterBlock(Depths(block, k, depth_block_), k > 0, buffer);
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

  const Kernels<T>& kernels_;
  bool transposed_ = false;
  bool dot_ = false;
  int64_t depth_block_ = 0;
  int64_t column_block_ = 0;

  // The parts of the buffer, in elements. Zero for a matrix that is used where it lies.
  int64_t left_size_ = 0;
  int64_t right_size_ = 0;
  int64_t result_size_ = 0;
};

// A few hundred rows times a transposed matrix, as in a linear layer. Packing the weights would take a third of the
// time, so the transpose is computed: they are read once where they lie, and only the rows are packed, once for all
// threads. A convolution over few positions is that transpose already.
template <typename T>
class AgainstWeights {
 public:
  static bool Suits(const Product<T>& p) {
    const int64_t most = p.result.row_stride == 1 ? p.columns : p.columns / 2;  // Else each strip is transposed back.
    return p.right.row_stride == 1 && p.rows > kFewRowsIfTransposed &&
           p.rows <= std::min({kMostRowsAgainstWeights, p.depth, most});
  }

  // `p` is the product of `call`, or its transpose.
  AgainstWeights(const Kernels<T>& kernels, const MatrixProduct& call, const Product<T>& p)
      : kernels_(kernels),
        call_(call),
        whole_(p),
        rest_(Rows(p, p.rows - RestRows(p.rows, kernels.lanes), p.rows)),
        p_(Transposed(Rows(p, 0, p.rows - rest_.rows))),
        depth_block_(EvenPiece(p.depth, kOuterDepth, kCacheLine / sizeof(T))),
        panels_(CeilDiv(p_.columns, kernels.panel_width)),
        width_(panels_ * kernels.panel_width) {}

  // False, with nothing done, if there is no memory.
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
        Finish(call_, part, IsTransposed());
      }
    });
    return true;
  }

 private:
  // Those that would leave half of their vector empty are dot products instead.
  static int64_t RestRows(int64_t rows, int64_t lanes) { return rows % lanes <= lanes / 2 ? rows % lanes : 0; }

  bool IsTransposed() const { return whole_.result.column_stride != 1; }
  int64_t Stride() const { return width_ + kCacheLine / static_cast<int64_t>(sizeof(T)); }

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

  const Kernels<T>& kernels_;
  const MatrixProduct& call_;
  Product<T> whole_;
  Product<T> rest_;
  Product<T> p_;
  int64_t depth_block_;
  int64_t panels_;
  int64_t width_;
};

// All the products of one call.
template <typename T>
class Batch {
 public:
  Batch(const Kernels<T>& kernels, int64_t cache_bytes, const MatrixProduct& call)
      : kernels_(kernels),
        call_(call),
        rank_(call.batch_shape.size()),
        first_(FirstProduct(call)),
        method_(kernels, cache_bytes, MergeAxesIntoRows()),
        panel_width_(kernels.panel_width) {
    for (size_t axis = 0; axis < rank_; ++axis) count_ *= call.batch_shape[axis];
    if (method_.transposed()) first_ = Transposed(first_);
  }

  void Run() const {
    if (const std::optional<Block>& block = call_.block)
      return method_.transposed() ? RunGrid(block->columns, block->rows) : RunGrid(block->rows, block->columns);
    const double work = method_.Work(first_);
    if (work * static_cast<double>(count_) < kParallelWork) {
      RunWhole(0, count_);
      return;
    }
    const bool mostly_depth = first_.rows * first_.columns <= kSmallResult && first_.depth >= 2 * kSliceDepth;
    if (count_ == 1 && mostly_depth && TryRunSlices()) return;

    for (const Product<T>& p : {first_, Transposed(first_)}) {
      if (count_ == 1 && !method_.transposed() && AgainstWeights<T>::Suits(p) &&
          AgainstWeights<T>(kernels_, call_, p).TryRun())
        return;
    }

    const int64_t threads = NumThreads();
    if (threads == 1 || count_ >= threads * kTasksPerThread) {
      ParallelFor(count_, static_cast<int64_t>(kTaskWork / work) + 1,
                  [&](int64_t begin, int64_t end) { RunWhole(begin, end); });
    } else {
      const int64_t pieces = CeilDiv(threads * kTasksPerThread, count_);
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

  // Stacked matrices times a single one are one tall product. Changes `first_` and `rank_`, and returns the former.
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
        run(p);
        Finish(call_, p, method_.transposed());
      });
    });
  }

  void RunWhole(int64_t begin, int64_t end) const {
    WithFinishingRunner([&](const auto& run) {
      if (rank_ == 0) {
        run(first_);
        return;
      }
      // Dividing the index for each product would cost as much as a small one does.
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

  // Cuts each result into a grid of at least about `pieces`.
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

  // Sums the products of slices of the depth. False if there is no memory for them.
  bool TryRunSlices() const {
    const int64_t depth = RoundUp(std::max(kSliceDepth, CeilDiv(first_.depth, kMaxSlices)), kCacheLine);
    const int64_t slices = CeilDiv(first_.depth, depth);
    const int64_t size = RoundUp(first_.rows * first_.columns, kCacheLine);
    const Scratch scratch(slices * size * sizeof(T));
    T* const sums = reinterpret_cast<T*>(scratch.data());
    if (sums == nullptr) return false;

    // Laid out as the result is, which is what the method expects.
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
    Finish(call_, first_, method_.transposed());
    return true;
  }

  const Kernels<T>& kernels_;
  const MatrixProduct& call_;
  size_t rank_;  // Of the batch axes that were not merged into rows.
  Product<T> first_;
  Method<T> method_;
  int64_t panel_width_;
  int64_t count_ = 1;
};

template <const KernelSet& Set>
void Multiply(const MatrixProduct& call) {
  if (call.dtype == DType::kF32) {
    Batch<float>(Set.f32, Set.cache_bytes, call).Run();
  } else {
    Batch<double>(Set.f64, Set.cache_bytes, call).Run();
  }
}

template <const KernelSet& Set>
void Normalize(const ScoreRows& call) {
  const auto run = [&]<typename T>(const Kernels<T>& kernels) {
    for (int64_t i = 0; i < call.rows; ++i) {
      kernels.softmax(static_cast<T*>(call.scores.data) + i * call.scores.row_stride,
                      std::min(call.columns, call.visible + i), call.columns,
                      static_cast<const T*>(call.bias.data) + i * call.bias.row_stride, call.bias.column_stride);
    }
  };
  call.dtype == DType::kF32 ? run(Set.f32) : run(Set.f64);
}

template <const KernelSet& Set>
constexpr MatrixRoutines kRoutines = {Multiply<Set>, Normalize<Set>};

}  // namespace
}  // namespace matmul

MatrixRoutines MatrixRoutinesFor([[maybe_unused]] const Target& target) {
#if defined(__x86_64__)
  if (target.isa == VectorIsa::kAvx512) return matmul::kRoutines<matmul::kAvx512Kernels>;
  if (target.isa == VectorIsa::kAvx2) return matmul::kRoutines<matmul::kAvx2Kernels>;
#endif
  return matmul::kRoutines<matmul::kBaselineKernels>;
}

}  // namespace suture
