#include "runtime/products/matmul.h"
#include "backend/target.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <limits>
#include <numeric>
#include <random>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "runtime/thread_pool.h"

namespace suture {
namespace {

enum class Layout : uint8_t { kRows, kColumns, kPaddedRows, kStepped, kReversed, kRepeatedRow, kRepeatedColumn };
constexpr int kLayouts = 7;

struct Case {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Layout left = Layout::kRows;
  Layout right = Layout::kRows;
  Layout result = Layout::kRows;
  std::vector<int64_t> batch;
  unsigned left_repeats = 0;  // A bit for each batch axis that has a stride of zero.
  unsigned right_repeats = 0;
};

std::string Describe(const Case& c) {
  return absl::StrCat(c.rows, "x", c.columns, "x", c.depth, ", layouts ", static_cast<int>(c.left), " ",
                      static_cast<int>(c.right), " ", static_cast<int>(c.result), ", batch rank ", c.batch.size(),
                      ", repeats ", c.left_repeats, " ", c.right_repeats);
}

// Matrices that end at an inaccessible page, with NaN before and between their elements.
template <typename T>
class Operand {
 public:
  Operand(const std::vector<int64_t>& batch, unsigned repeats, int64_t rows, int64_t columns, Layout layout)
      : batch_(batch), batch_strides_(batch.size()), rows_(rows), columns_(columns) {
    const std::pair<int64_t, int64_t> strides[kLayouts] = {
        {columns, 1}, {1, rows}, {columns + 3, 1}, {2 * columns, 2}, {-columns, -1}, {0, 1}, {1, 0}};
    std::tie(row_stride_, column_stride_) = strides[static_cast<int>(layout)];
    const int64_t matrix_span = (rows - 1) * std::abs(row_stride_) + (columns - 1) * std::abs(column_stride_) + 1;
    int64_t span = matrix_span;
    for (size_t axis = batch.size(); axis-- > 0;) {
      if ((repeats >> axis & 1U) != 0) continue;
      batch_strides_[axis] = span;
      span *= batch[axis];
    }

    const size_t page = sysconf(_SC_PAGESIZE);
    const size_t bytes = (span * sizeof(T) + page - 1) / page * page;
    mapped_bytes_ = bytes + 2 * page;
    mapping_ = mmap(nullptr, mapped_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memory_ = {reinterpret_cast<T*>(static_cast<char*>(mapping_) + page), bytes / sizeof(T)};
    mprotect(memory_.data(), bytes, PROT_READ | PROT_WRITE);
    std::fill(memory_.begin(), memory_.end(), std::numeric_limits<T>::quiet_NaN());
    origin_ = memory_.end() - span + (layout == Layout::kReversed ? matrix_span - 1 : 0);
  }
  ~Operand() { munmap(mapping_, mapped_bytes_); }
  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;

  int64_t count() const { return std::accumulate(batch_.begin(), batch_.end(), int64_t{1}, std::multiplies()); }
  MatrixBatch view() const { return {origin_, batch_strides_, row_stride_, column_stride_}; }
  int64_t CountNumbers() const {
    return std::count_if(memory_.begin(), memory_.end(), [](T x) { return !std::isnan(x); });
  }

  T& at(int64_t index, int64_t row, int64_t column) const {
    int64_t offset = row * row_stride_ + column * column_stride_;
    for (size_t axis = batch_.size(); axis-- > 0; index /= batch_[axis]) {
      offset += index % batch_[axis] * batch_strides_[axis];
    }
    return origin_[offset];
  }

  template <typename Visit>
  void ForEach(Visit visit) const {
    for (int64_t index = 0, end = count(); index < end; ++index) {
      for (int64_t i = 0; i < rows_; ++i) {
        for (int64_t j = 0; j < columns_; ++j) visit(at(index, i, j));
      }
    }
  }

  std::vector<T> Elements() const {
    std::vector<T> elements;
    ForEach([&](T x) { elements.push_back(x); });
    return elements;
  }

 private:
  std::vector<int64_t> batch_;
  std::vector<int64_t> batch_strides_;
  int64_t rows_;
  int64_t columns_;
  int64_t row_stride_ = 0;
  int64_t column_stride_ = 0;
  void* mapping_;
  size_t mapped_bytes_;
  absl::Span<T> memory_;
  T* origin_;
};

template <typename T>
struct Problem {
  // Small integers, whose sums are exact in any order.
  explicit Problem(const Case& c)
      : shape(c),
        left(c.batch, c.left_repeats, c.rows, c.depth, c.left),
        right(c.batch, c.right_repeats, c.depth, c.columns, c.right),
        result(c.batch, 0, c.rows, c.columns, c.result) {
    Fill([](std::minstd_rand& random) { return static_cast<int>(random() % 7) - 3; });
  }

  template <typename Draw>
  void Fill(Draw draw) {
    std::minstd_rand random(shape.rows + shape.depth);
    for (const auto* operand : {&left, &right}) operand->ForEach([&](T& x) { x = static_cast<T>(draw(random)); });
  }

  void Run(MatmulFunction matmul) const {
    matmul({std::is_same_v<T, float> ? DType::kF32 : DType::kF64, shape.batch, shape.rows, shape.columns, shape.depth,
            left.view(), right.view(), result.view()});
  }

  std::vector<T> Expected() const {
    const std::vector<T> a = left.Elements();
    const std::vector<T> b = right.Elements();
    std::vector<T> c(result.count() * shape.rows * shape.columns);
    for (int64_t row = 0; row < result.count() * shape.rows; ++row) {
      for (int64_t k = 0; k < shape.depth; ++k) {
        const T* from = &b[(row / shape.rows * shape.depth + k) * shape.columns];
        for (int64_t j = 0; j < shape.columns; ++j) c[row * shape.columns + j] += a[row * shape.depth + k] * from[j];
      }
    }
    return c;
  }

  Case shape;
  Operand<T> left;
  Operand<T> right;
  Operand<T> result;
};

bool HostRuns([[maybe_unused]] VectorIsa isa) {
#if defined(__x86_64__)
  if (isa == VectorIsa::kAvx512) return __builtin_cpu_supports("avx512f");
  if (isa == VectorIsa::kAvx2) return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
  return isa == VectorIsa::kSse;
}

// Between them, these reach every method and cross every kind of block boundary.
std::vector<Case> LargeCases() {
  const Case shapes[] = {{130, 150, 70}, {101, 70, 400}, {35, 700, 260}, {1, 900, 300},  {7, 1100, 130},
                         {700, 1, 300},  {900, 3, 140},  {500, 10, 100}, {3000, 16, 16}, {4000, 3, 3},
                         {300, 300, 1},  {1, 1, 70001},  {5, 19, 9001},  {40, 2, 9000},  {2, 8000, 20},
                         {8000, 2, 33},  {3, 66, 8200},  {13, 40, 4100}, {70, 610, 800}};
  std::vector<Case> cases;
  for (const Case& c : shapes) {
    for (Layout left : {Layout::kRows, Layout::kColumns}) {
      for (Layout right : {Layout::kRows, Layout::kColumns}) {
        cases.push_back({c.rows, c.columns, c.depth, left, right, left == right ? Layout::kRows : Layout::kPaddedRows});
      }
    }
  }
  cases.push_back({110, 140, 400, Layout::kStepped, Layout::kReversed});
  cases.push_back({4, 4, 4, Layout::kRows, Layout::kColumns, Layout::kRows, {70, 33}});
  cases.push_back({100, 90, 80, Layout::kRows, Layout::kRows, Layout::kRows, {3}});
  return cases;
}

class MatmulTest : public testing::TestWithParam<VectorIsa> {
 protected:
  void SetUp() override {
    if (!HostRuns(GetParam())) GTEST_SKIP() << "This CPU lacks the instructions.";
    SetNumThreads(3);
  }
  void TearDown() override { SetNumThreads(threads_); }

  static MatmulFunction matmul() { return MatrixRoutinesFor(GetParam()).multiply; }

  template <typename T>
  static bool IsExactAs(const Case& c) {
    const Problem<T> problem(c);
    problem.Run(matmul());
    const std::vector<T> expected = problem.Expected();
    return problem.result.Elements() == expected && problem.result.CountNumbers() == std::ssize(expected);
  }

  static testing::AssertionResult IsExact(const Case& c) {
    if (!IsExactAs<float>(c)) return testing::AssertionFailure() << "f32 " << Describe(c);
    if (!IsExactAs<double>(c)) return testing::AssertionFailure() << "f64 " << Describe(c);
    return testing::AssertionSuccess();
  }

 private:
  int threads_ = NumThreads();
};

TEST_P(MatmulTest, ComputesEveryTileShape) {
  for (int64_t rows = 1; rows <= 9; ++rows) {
    for (int64_t columns = 1; columns <= 66; ++columns) {
      ASSERT_TRUE(IsExact({rows, columns, 3, Layout::kRows, Layout::kRows, Layout::kPaddedRows}));
      if (columns <= 9) {
        ASSERT_TRUE(IsExact({rows, columns, 72 + columns, Layout::kRows, Layout::kColumns}));
      }
    }
  }
}

TEST_P(MatmulTest, ComputesRandomShapesLayoutsAndBatches) {
  std::minstd_rand random(1);
  const auto extent = [&] { return static_cast<int64_t>(1 + random() % (random() % 2 == 0 ? 5 : 90)); };
  const auto layout = [&] { return static_cast<Layout>(random() % (random() % 2 == 0 ? 2 : kLayouts)); };
  for (int i = 0; i < 600; ++i) {
    Case c{extent(), extent(), extent(), layout(), layout(), random() % 2 == 0 ? Layout::kRows : Layout::kPaddedRows};
    c.batch.resize(random() % 4);
    for (int64_t& size : c.batch) size = static_cast<int64_t>(1 + random() % 3);
    c.left_repeats = random() % 8;
    c.right_repeats = random() % 8;
    ASSERT_TRUE(IsExact(c));
  }
}

TEST_P(MatmulTest, ComputesLargeProducts) {
  for (const Case& c : LargeCases()) EXPECT_TRUE(IsExact(c));
}

TEST_P(MatmulTest, RoundsTheSameOnAnyNumberOfThreads) {
  for (const Case& c : LargeCases()) {
    Problem<float> problem(c);
    problem.Fill([](std::minstd_rand& random) { return static_cast<double>(random()) * 1e-9 - 1; });
    SetNumThreads(1);
    problem.Run(matmul());
    const std::vector<float> alone = problem.result.Elements();
    for (int threads : {2, 5}) {
      SetNumThreads(threads);
      problem.Run(matmul());
      EXPECT_TRUE(problem.result.Elements() == alone) << Describe(c) << " on " << threads << " threads";
    }
  }
}

TEST_P(MatmulTest, KeepsLongSumsAccurate) {
  for (Layout right : {Layout::kRows, Layout::kColumns}) {
    Problem<float> problem({2, 3, 1'000'000, Layout::kRows, right});
    problem.Fill([](auto& /*random*/) { return 0.1; });
    problem.Run(matmul());
    EXPECT_NEAR(problem.result.at(0, 1, 2), 10'000, 0.5);  // One running sum is off by over 100.
  }
}

TEST_P(MatmulTest, SpreadsNanAndInfinityOnlyWhereTheyBelong) {
  for (Layout right : {Layout::kRows, Layout::kColumns}) {
    const Problem<float> problem({5, 21, 67, Layout::kRows, right});
    problem.left.at(0, 1, 66) = std::numeric_limits<float>::infinity();
    problem.right.at(0, 66, 0) = 0;
    problem.right.at(0, 3, 20) = std::numeric_limits<float>::quiet_NaN();
    problem.Run(matmul());
    const std::vector<float> actual = problem.result.Elements();
    const std::vector<float> expected = problem.Expected();
    for (size_t i = 0; i < actual.size(); ++i) {
      EXPECT_TRUE(std::isnan(expected[i]) ? std::isnan(actual[i]) : actual[i] == expected[i]) << i;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Isa, MatmulTest, testing::Values(VectorIsa::kSse, VectorIsa::kAvx2, VectorIsa::kAvx512),
                         [](const testing::TestParamInfo<VectorIsa>& isa) {
                           return isa.param == VectorIsa::kSse    ? "Baseline"
                                  : isa.param == VectorIsa::kAvx2 ? "Avx2"
                                                                  : "Avx512";
                         });

// Sanitizers cannot run under a limit on memory.
#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SUTURE_SANITIZED
#endif
#endif
#if !defined(SUTURE_SANITIZED) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

[[noreturn]] void MultiplyWithoutMemory(const Case& c) {
  const Problem<float> problem(c);
  SetNumThreads(1);
  const MatmulFunction matmul = MatrixRoutinesFor(VectorIsa::kSse).multiply;
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  const rlimit none{1, limit.rlim_max};
  setrlimit(RLIMIT_DATA, &none);
  [[maybe_unused]] static void* volatile hoard;
  for (int i = 0; i < 10'000; ++i) hoard = std::malloc(4096);
  problem.Run(matmul);
  setrlimit(RLIMIT_DATA, &limit);
  std::_Exit(problem.result.Elements() == problem.Expected() ? 0 : 1);
}

TEST(MatmulDeathTest, WorksWithoutMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(MultiplyWithoutMemory({50, 70, 500, Layout::kColumns, Layout::kColumns}), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(MultiplyWithoutMemory({60, 3, 9000, Layout::kColumns}), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(MultiplyWithoutMemory({60, 3, 900}), testing::ExitedWithCode(0), "");
}

#endif

}  // namespace
}  // namespace suture
