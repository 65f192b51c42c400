// Implements the register-tiled micro-kernels of matmul_kernels.h, once for any vector width.
//
// `Isa` supplies `kBytes`, `kRegisters`, `MultiplyAdd`, and the partial accesses `LoadFirst` and `StoreFirst`. It must
// have internal linkage, which gives all code here internal linkage too. Nothing here may call a function that other
// files share, not even `std::min`, or wide instructions could end up in the copy that they all use.
#pragma once

#include <cstdint>
#include <utility>

#include "runtime/products/matmul_kernels.h"
#include "runtime/products/matmul_softmax.h"

// Arrays of vectors live in registers only if every loop over them is unrolled.
#define SUTURE_UNROLL _Pragma("GCC unroll 16")

namespace suture::matmul {

template <typename Isa, typename T>
class Tiles {
 public:
  static consteval MicroKernels<T> Table() { return {kLanes, kPanelWidth, Outer, Dot, Copy, Softmax<Isa, T>::Row}; }

 private:
  using Vector [[gnu::vector_size(Isa::kBytes)]] = T;
  static constexpr int kLanes = Isa::kBytes / sizeof(T);
  using Lanes = std::make_integer_sequence<int, kLanes>;

  // Three quarters of the registers are accumulators. A tile that is one vector wide needs more rows to hide the
  // adder's latency.
  static constexpr int kPanelVectors = Isa::kRegisters / 8;
  static constexpr int64_t kPanelWidth = int64_t{kPanelVectors} * kLanes;
  static constexpr int kTileRows = 6;
  static constexpr int kNarrowTileRows = 8;
  static constexpr int kStripRows = 24;                       // This is a multiple of both tile heights.
  static constexpr int kLeastSumsToPrefetch = 12;             // Smaller tiles have no issue slot to spare.
  static constexpr bool kPrefetches = Isa::kRegisters == 32;  // On Zen 3, prefetched lines evict those in use.
  static constexpr int kDotRows = Isa::kRegisters == 32 ? 4 : 3;
  static constexpr int kDotColumns = 4;

  static int64_t Min(int64_t a, int64_t b) { return a < b ? a : b; }

  [[gnu::always_inline]] static Vector Load(const T* from, int count = kLanes) {
    if (count < kLanes) return Isa::LoadFirst(from, count);
    Vector vector;
    __builtin_memcpy(&vector, from, sizeof(vector));
    return vector;
  }

  [[gnu::always_inline]] static void Store(T* to, Vector vector, int count = kLanes) {
    if (count < kLanes) {
      Isa::StoreFirst(to, vector, count);
    } else {
      __builtin_memcpy(to, &vector, sizeof(vector));
    }
  }

  // Views the vectors as runs of `Run` lanes, and swaps the odd runs of `a` with the even runs of `b`.
  template <int Run, int... Lane>
  [[gnu::always_inline]] static void Exchange(Vector& a, Vector& b, std::integer_sequence<int, Lane...> /*lanes*/) {
    const Vector even = __builtin_shufflevector(a, b, ((Lane & Run) != 0 ? kLanes + Lane - Run : Lane)...);
    b = __builtin_shufflevector(a, b, ((Lane & Run) != 0 ? kLanes + Lane : Lane + Run)...);
    a = even;
  }

  // Transposes a square matrix of `kLanes` vectors in place.
  template <int Run = kLanes / 2>
  [[gnu::always_inline]] static void Transpose(Vector* vectors) {
    SUTURE_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      if ((i & Run) == 0) Exchange<Run>(vectors[i], vectors[i + Run], Lanes{});
    }
    if constexpr (Run > 1) Transpose<Run / 2>(vectors);
  }

  // Leaves the horizontal sum of `vectors[i]` in lane `i` of `vectors[0]`, for `i < min(count, kLanes)`.
  template <int Run = kLanes / 2>
  [[gnu::always_inline]] static void SumLanes(Vector* vectors, int count) {
    SUTURE_UNROLL
    for (int i = 0; i < Run; ++i) {
      if (i >= count) continue;
      Vector other = vectors[i + Run < count ? i + Run : i];
      Exchange<Run>(vectors[i], other, Lanes{});
      vectors[i] += other;
    }
    if constexpr (Run > 1) SumLanes<Run / 2>(vectors, count);
  }

  // Points to one panel of `right`, and to the same columns of `result`.
  struct Panel {
    const T* right;
    T* result;
    int last_lanes;  // This many lanes of its last vector are used, if that is partial.
    bool accumulate;
  };

  template <int Rows, int Vectors, bool Ragged>
  [[gnu::always_inline]] static void OuterTile(const Product<T>& p, const Panel& panel, int64_t row) {
    const int64_t result_stride = p.result.row_stride;
    const int last_lanes = panel.last_lanes;
    const T* left = p.left.data + row * p.left.row_stride;
    const T* right = panel.right;
    T* result = panel.result + row * result_stride;

    Vector sums[Rows][Vectors];
    SUTURE_UNROLL
    for (int i = 0; i < Rows; ++i) {
      SUTURE_UNROLL
      for (int j = 0; j < Vectors; ++j) {
        sums[i][j] = Vector{};
        if (Vectors > 1 && Rows > 2) __builtin_prefetch(result + i * result_stride + j * kLanes);
      }
    }

    // The offsets are hidden from the optimiser, which would otherwise walk one pointer down the rows, in a serial
    // chain of additions.
    int64_t offsets[Rows] = {};
    SUTURE_UNROLL
    for (int i = 1; i < Rows; ++i) {
      int64_t offset = i * p.left.row_stride;
      asm("" : "+r"(offset));
      offsets[i] = offset;
    }

    // Each step prefetches one cache line from the rows of the next tiles. Weights come from far down the memory
    // hierarchy, in runs too short for the hardware prefetcher.
    const int64_t row_stride = p.left.row_stride;
    int64_t remaining = p.depth;
    do {
      if (kPrefetches && Rows * Vectors >= kLeastSumsToPrefetch)
        __builtin_prefetch(left + (Rows + (remaining & 7)) * row_stride, 0, 2);
      Vector factors[Vectors];
      SUTURE_UNROLL
      for (int j = 0; j < Vectors; ++j) {
        const T* from = right + j * kLanes;
        factors[j] = Ragged && j == Vectors - 1 ? Isa::LoadFirst(from, last_lanes) : Load(from);
      }
      SUTURE_UNROLL
      for (int i = 0; i < Rows; ++i) {
        const Vector scale = left[offsets[i]] - Vector{};  // This broadcasts. Adding zero would change -0.0.
        SUTURE_UNROLL
        for (int j = 0; j < Vectors; ++j) sums[i][j] = Isa::MultiplyAdd(scale, factors[j], sums[i][j]);
      }
      left += p.left.column_stride;
      right += p.right.row_stride;
    } while (--remaining != 0);

    if (panel.accumulate) {
      SUTURE_UNROLL
      for (int i = 0; i < Rows; ++i) {
        SUTURE_UNROLL
        for (int j = 0; j < Vectors; ++j) {
          const T* from = result + i * result_stride + j * kLanes;
          sums[i][j] += Ragged && j == Vectors - 1 ? Isa::LoadFirst(from, last_lanes) : Load(from);
        }
      }
    }
    SUTURE_UNROLL
    for (int i = 0; i < Rows; ++i) {
      SUTURE_UNROLL
      for (int j = 0; j < Vectors; ++j) {
        T* to = result + i * result_stride + j * kLanes;
        if (Ragged && j == Vectors - 1) {
          Isa::StoreFirst(to, sums[i][j], last_lanes);
        } else {
          Store(to, sums[i][j]);
        }
      }
    }
  }

  // This is not inlined, so that each tile shape has the general-purpose registers to itself.
  template <int Rows, int Vectors, bool Ragged>
  [[gnu::noinline]] static void OuterTiles(const Product<T>& p, const Panel& panel, int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; row += Rows) OuterTile<Rows, Vectors, Ragged>(p, panel, row);
  }

  template <int Vectors, bool Ragged, int Rows = (Vectors == 1 ? kNarrowTileRows : kTileRows)>
  [[gnu::always_inline]] static void OuterRows(const Product<T>& p, const Panel& panel, int64_t begin, int64_t end) {
    if (end - begin >= Rows) {
      const int64_t rest = end - (end - begin) % Rows;
      OuterTiles<Rows, Vectors, Ragged>(p, panel, begin, rest);
      if (rest == end) return;
      begin = rest;
    }
    if constexpr (Rows > 1) OuterRows<Vectors, Ragged, Rows - 1>(p, panel, begin, end);
  }

  template <int Vectors = kPanelVectors>
  [[gnu::always_inline]] static void OuterStrip(const Product<T>& p, const Panel& panel, int64_t width, int64_t begin,
                                                int64_t end) {
    if (width == int64_t{Vectors} * kLanes) {
      OuterRows<Vectors, false>(p, panel, begin, end);
    } else if (width > int64_t{Vectors - 1} * kLanes) {
      OuterRows<Vectors, true>(p, panel, begin, end);
    } else if constexpr (Vectors > 1) {
      OuterStrip<Vectors - 1>(p, panel, width, begin, end);
    }
  }

  // A block of kStripRows rows of `left` stays in the L1 cache while the panels stream past it from L2.
  static void Outer(const Product<T>& p, int64_t panel_stride, bool accumulate) {
    const int64_t strip_rows = p.columns <= kPanelWidth ? p.rows : kStripRows;
    const int last_lanes = static_cast<int>(p.columns & (kLanes - 1));
    for (int64_t row = 0; row < p.rows; row += strip_rows) {
      for (int64_t column = 0, offset = 0; column < p.columns; column += kPanelWidth, offset += panel_stride) {
        const Panel panel{p.right.data + offset, p.result.data + column, last_lanes, accumulate};
        OuterStrip(p, panel, Min(p.columns - column, kPanelWidth), row, Min(row + strip_rows, p.rows));
      }
    }
  }

  template <int Rows, int Columns>
  [[gnu::always_inline]] static void DotStep(const Product<T>& p, const T* left, const T* right, int count,
                                             Vector* sums) {
    Vector rows[Rows];
    SUTURE_UNROLL
    for (int i = 0; i < Rows; ++i) rows[i] = Load(left + i * p.left.row_stride, count);
    SUTURE_UNROLL
    for (int j = 0; j < Columns; ++j) {
      const Vector column = Load(right + j * p.right.column_stride, count);
      SUTURE_UNROLL
      for (int i = 0; i < Rows; ++i) sums[i * Columns + j] = Isa::MultiplyAdd(rows[i], column, sums[i * Columns + j]);
    }
  }

  template <int Rows, int Columns>
  [[gnu::noinline]] static void DotTile(const Product<T>& p, int64_t row, int64_t column, bool accumulate) {
    constexpr int kCount = Rows * Columns;
    const T* left = p.left.data + row * p.left.row_stride;
    const T* right = p.right.data + column * p.right.column_stride;

    Vector sums[kCount];
    SUTURE_UNROLL
    for (int i = 0; i < kCount; ++i) sums[i] = Vector{};
    int64_t k = 0;
    for (; k + kLanes <= p.depth; k += kLanes) DotStep<Rows, Columns>(p, left + k, right + k, kLanes, sums);
    if (k < p.depth) DotStep<Rows, Columns>(p, left + k, right + k, static_cast<int>(p.depth & (kLanes - 1)), sums);

    T totals[kCount + kLanes];
    SUTURE_UNROLL
    for (int i = 0; i < kCount; i += kLanes) {
      SumLanes(sums + i, kCount - i);
      Store(totals + i, sums[i]);
    }
    for (int i = 0; i < Rows; ++i) {
      for (int j = 0; j < Columns; ++j) {
        T& element = p.result.data[(row + i) * p.result.row_stride + (column + j) * p.result.column_stride];
        element = accumulate ? element + totals[i * Columns + j] : totals[i * Columns + j];
      }
    }
  }

  template <int Columns, int Rows = kDotRows>
  [[gnu::always_inline]] static void DotRows(const Product<T>& p, int64_t row, int64_t column, bool accumulate) {
    for (; row + Rows <= p.rows; row += Rows) DotTile<Rows, Columns>(p, row, column, accumulate);
    if constexpr (Rows > 1) DotRows<Columns, Rows - 1>(p, row, column, accumulate);
  }

  template <int Columns = kDotColumns>
  [[gnu::always_inline]] static void DotColumns(const Product<T>& p, int64_t column, bool accumulate) {
    for (; column + Columns <= p.columns; column += Columns) DotRows<Columns>(p, 0, column, accumulate);
    if constexpr (Columns > 1) DotColumns<Columns - 1>(p, column, accumulate);
  }

  static void Dot(const Product<T>& p, bool accumulate) { DotColumns(p, 0, accumulate); }

  // Transposes a block of at most `kLanes` rows and columns, whose source has contiguous columns.
  [[gnu::always_inline]] static void CopySquare(const T* from, int64_t from_stride, int rows, int columns, T* to,
                                                int64_t to_stride) {
    Vector vectors[kLanes];
    SUTURE_UNROLL
    for (int j = 0; j < kLanes; ++j) vectors[j] = j < columns ? Load(from + j * from_stride, rows) : Vector{};
    Transpose(vectors);
    SUTURE_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      if (i < rows) Store(to + i * to_stride, vectors[i], columns);
    }
  }

  [[gnu::noinline]] static void CopyTransposing(const T* from, int64_t from_stride, int64_t rows, int64_t columns,
                                                T* to, int64_t to_stride) {
    for (int64_t j = 0; j < columns; j += kLanes) {
      for (int64_t i = 0; i < rows; i += kLanes) {
        const T* source = from + j * from_stride + i;
        T* target = to + i * to_stride + j;
        if (i + kLanes <= rows && j + kLanes <= columns) {
          CopySquare(source, from_stride, kLanes, kLanes, target, to_stride);
        } else {
          CopySquare(source, from_stride, static_cast<int>(Min(rows - i, kLanes)),
                     static_cast<int>(Min(columns - j, kLanes)), target, to_stride);
        }
      }
    }
  }

  static void CopyRow(const T* from, int64_t count, T* to) {
    // This copies a panel at a time, or the compiler would turn it into `memcpy`, which is slow for rows so short.
    for (; count >= kPanelWidth; count -= kPanelWidth, from += kPanelWidth, to += kPanelWidth) {
      SUTURE_UNROLL
      for (int j = 0; j < kPanelWidth; j += kLanes) Store(to + j, Load(from + j));
    }
    for (int j = 0; j < count; j += kLanes) {
      const int lanes = static_cast<int>(count - j);
      Store(to + j, Load(from + j, lanes), lanes);
    }
  }

  static void Copy(const Matrix<const T>& from, int64_t rows, int64_t columns, T* to, int64_t to_row_stride) {
    const auto [data, row_stride, column_stride] = from;
    if (column_stride == 1) {
      for (int64_t i = 0; i < rows; ++i) CopyRow(data + i * row_stride, columns, to + i * to_row_stride);
    } else if (row_stride == 1 && Min(rows, kLanes) * Min(columns, kLanes) > int64_t{kLanes}) {
      CopyTransposing(data, column_stride, rows, columns, to, to_row_stride);
    } else {
      for (int64_t i = 0; i < rows; ++i) {
        for (int64_t j = 0; j < columns; ++j) to[i * to_row_stride + j] = data[i * row_stride + j * column_stride];
      }
    }
  }
};

}  // namespace suture::matmul

#undef SUTURE_UNROLL
