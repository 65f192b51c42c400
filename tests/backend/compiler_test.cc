#include "backend/compiler.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/thread_pool.h"
#include "tests/backend/test_case.h"
#include "tests/ir/text.h"

namespace suture {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::shared_ptr<const Executable> Compiled(const std::string& text, const Target& target = TestTargets()[0]) {
  return Compile(Parsed(text), target).value();
}

template <typename T>
std::vector<T> RandomValues(size_t count, double low, double high) {
  std::mt19937_64 engine(count);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(low + (high - low) * 0x1p-64 * static_cast<double>(engine()));
  return values;
}

// NumPy's algorithm: eight running sums over blocks of up to 128 elements, and halving above that.
template <typename T>
T PairwiseSum(const T* x, size_t count) {
  if (count > 128) {
    const size_t half = count / 16 * 8;
    return PairwiseSum(x, half) + PairwiseSum(x + half, count - half);
  }
  T r[8] = {};
  size_t i = 0;
  for (; i < count / 8 * 8; ++i) r[i % 8] += x[i];
  T sum = ((r[0] + r[1]) + (r[2] + r[3])) + ((r[4] + r[5]) + (r[6] + r[7]));
  for (; i < count; ++i) sum += x[i];
  return sum;
}

template <typename T>
long double ExactSum(const T* x, size_t count) {
  if (count == 1) return x[0];
  return ExactSum(x, count / 2) + ExactSum(x + count / 2, count - count / 2);
}

// Single sums are right or wrong by luck, so errors are averaged over rows; a correctly rounded sum always passes.
template <typename T>
void ExpectSumsAsAccurateAsNumPys(int64_t rows, int64_t columns, const std::vector<T>& x) {
  const std::string text = absl::Substitute("graph(%x: $0[$1, $2]) { %s = sum %x axes(1) return %s }",
                                            sizeof(T) == 4 ? "f32" : "f64", rows, columns);
  for (const Target& target : TestTargets()) {
    std::vector<T> sums(rows);
    ASSERT_EQ(Compiled(text, target)->Run({const_cast<T*>(x.data()), sums.data()}, {}), RunStatus::kDone);
    long double error = 0;
    long double numpys_error = 0;
    for (int64_t row = 0; row < rows; ++row) {
      const long double exact = ExactSum(&x[row * columns], columns);
      error += std::fabs(sums[row] - exact);
      numpys_error += std::fabs(PairwiseSum(&x[row * columns], columns) - exact);
    }
    EXPECT_LE(error, numpys_error * 1.1) << text << " on " << target.cpu;
  }
}

TEST(CompilerTest, SumsTenMillionFloatsAsAccuratelyAsNumPy) {
  constexpr int64_t kCount = 10'000'000;
  ExpectSumsAsAccurateAsNumPys(1, kCount, std::vector(kCount, 0.1F));
  ExpectSumsAsAccurateAsNumPys(1, kCount, RandomValues<float>(kCount, 0, 1));
}

TEST(CompilerTest, SumsRowsAsAccuratelyAsNumPy) {
  for (const int64_t columns : {50, 200, 1000, 5000}) {
    const int64_t rows = 1'000'000 / columns;
    ExpectSumsAsAccurateAsNumPys(rows, columns, RandomValues<float>(rows * columns, 0, 1));
    ExpectSumsAsAccurateAsNumPys(rows, columns, RandomValues<double>(rows * columns, 0, 1));
  }
}

TEST(CompilerTest, LongSumKeepsAnInfinity) {
  std::vector<double> x(5000, 1);
  x[777] = std::numeric_limits<double>::infinity();
  double sum = 0;
  Compiled("graph(%x: f64[n]) { %s = sum %x axes(0) return %s }")->Run({x.data(), &sum}, {5000});
  EXPECT_EQ(sum, x[777]);
}

TEST(CompilerTest, SumDoesNotDependOnTheNumberOfThreads) {
  std::vector<float> x = RandomValues<float>(1'000'000, -1, 1);
  const auto executable = Compiled("graph(%x: f32[1000000]) { %s = sum %x axes(0) return %s }");
  const int threads = NumThreads();
  std::vector<float> sums;
  for (const int count : {1, 2, 5}) {
    SetNumThreads(count);
    executable->Run({x.data(), &sums.emplace_back()}, {});
  }
  SetNumThreads(threads);
  EXPECT_THAT(sums, Each(sums[0]));
}

TEST(CompilerTest, RoundsAProductBeforeAddingToIt) {
  for (const Target& target : TestTargets()) {
    std::vector<double> x(37, 1 + 0x1p-30);
    std::vector<double> result(37);
    Compiled("graph(%x: f64[37]) { %p = mul %x, %x  %d = sub %p, 1.0  return %d }", target)
        ->Run({x.data(), result.data()}, {});
    EXPECT_THAT(result, Each(0x1p-29)) << target.cpu;
  }
}

TEST(CompilerTest, FailedCheckLeavesInputsUnchanged) {
  const auto executable = Compiled(R"(
    graph(%x: i32[3]) {
      %y = sub %x, 1
      %positive = lt 0, %y
      %all = min %positive axes(0)
      check %all
      store %x, %y at(i0)
      return
    })");
  int32_t x[] = {5, 2, 9};
  EXPECT_EQ(executable->Run({x}, {}), RunStatus::kDone);
  EXPECT_EQ(executable->Run({x}, {}), RunStatus::kSideExit);
  EXPECT_THAT(x, ElementsAre(4, 1, 8));
}

TEST(CompilerTest, OneExecutableServesEverySizeAndThread) {
  const auto executable = Compiled(R"(
    graph(%x: i64[n]) {
      %s = sum %x axes(0)
      %y = add %x, %s
      return %y
    })");
  const auto run_many = [&](int64_t value) {
    for (int64_t size = 2; size < 150; ++size) {
      std::vector<int64_t> x(size, value);
      std::vector<int64_t> y(size);
      executable->Run({x.data(), y.data()}, {size});
      EXPECT_THAT(y, Each(value * (size + 1)));
    }
  };
  const std::jthread other(run_many, 3);
  run_many(7);
}

TEST(CompilerTest, SharedKernelOutlivesTheExecutableThatCompiledIt) {
  const std::string text = "graph(%x: i16[2]) { %y = mul %x, 11  return %y }";
  auto first = Compiled(text);
  const auto second = Compiled(text);
  first.reset();
  int16_t x[] = {1, 2};
  int16_t y[2];
  second->Run({x, y}, {});
  EXPECT_THAT(y, ElementsAre(11, 22));
}

TEST(CompilerTest, ThreadsCompileRunAndFreeCodeAtOnce) {
  const auto compile_many = [](int32_t first) {
    for (int32_t factor = first; factor < first + 20; ++factor) {
      int32_t x = 3;
      int32_t y = 0;
      Compiled(absl::StrCat("graph(%x: i32[]) { %y = mul %x, ", factor, " return %y }"))->Run({&x, &y}, {});
      EXPECT_EQ(y, 3 * factor);
    }
  };
  const std::jthread other(compile_many, 2);
  compile_many(3);
}

TEST(CompilerTest, ASizeThatOverflowsIsAnError) {
  const Graph graph = Parsed("graph(%x: i8[8, 1152921504606846975] at(i0)) { %y = max %x axes(1)  return %y }");
  EXPECT_THAT(Compile(graph, TestTargets()[0]).status().ToString(), HasSubstr("does not fit in 64 bits"));
}

TEST(CompilerTest, ListsLlvmIrAndAssembly) {
  const Graph graph = Parsed("graph(%x: f32[n]) { %y = sqrt %x  return %y }");
  EXPECT_THAT(ListCode(graph, TestTargets()[0], Listing::kLlvmIr).value(), HasSubstr("@llvm.sqrt"));
  EXPECT_THAT(ListCode(graph, TestTargets()[0], Listing::kAssembly).value(), HasSubstr("kernel0:"));
}

}  // namespace
}  // namespace suture
