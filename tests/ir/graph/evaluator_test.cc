#include "ir/graph/evaluator.h"

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/ir/text.h"

namespace suture {
namespace {

using ::testing::ElementsAre;

// The printed result of `expression`, in which `%x` is a constant of type `dtype`.
std::string ResultOf(const char* dtype, const char* x, const std::string& expression) {
  const Graph graph =
      Parsed(absl::StrCat("graph() { %x: ", dtype, "[] = constant ", x, " %y", expression, " return %y }"));
  uint64_t bits = 0;
  EXPECT_EQ(Evaluate(graph, {&bits}, {}), RunStatus::kDone);
  const DType result = graph[graph.outputs[0]].dtype;
  return Scalar::Load(result, &bits).ToString(result);
}

TEST(EvaluatorTest, EdgesOfElementwiseOpsAreAsDeclared) {
  const struct {
    const char *dtype, *x, *expression, *result;
  } cases[] = {
      {"i8", "127", "add %x, 1", "-128"},
      {"i8", "-128", "abs %x", "-128"},
      {"i32", "-7", "quotient %x, 2", "-3"},
      {"i32", "-7", "remainder %x, 2", "-1"},
      {"i32", "7", "quotient %x, 0", "0"},
      {"i64", "-9223372036854775808", "quotient %x, -1", "-9223372036854775808"},
      {"u8", "3", "pow %x, 6", "217"},
      {"u8", "1", "shl %x, 8", "0"},
      {"i16", "-5", "shr %x, 40", "-1"},
      {"u64", "18446744073709551615", "lt 1, %x", "true"},
      {"bool", "true", "not %x", "false"},
      {"f32", "16777216", "add %x, 1", "16777216.0"},
      {"f64", "nan", "maximum 1, %x", "nan"},
      {"f64", "nan", "minimum %x, 1", "nan"},
      {"f64", "0", "maximum %x, -0.0", "-0.0"},
      {"f64", "nan", "ne %x, %x", "true"},
      {"f64", "2.5", "rint %x", "2.0"},
      {"f64", "-7.5", "remainder %x, 2", "-1.5"},
  };
  for (const auto& [dtype, x, expression, result] : cases) {
    EXPECT_EQ(ResultOf(dtype, x, absl::StrCat(" = ", expression)), result) << expression << " of " << x;
  }
}

TEST(EvaluatorTest, CastsWrapTruncateAndRound) {
  EXPECT_EQ(ResultOf("i32", "-1", ": u8[] = cast %x"), "255");
  EXPECT_EQ(ResultOf("i32", "256", ": bool[] = cast %x"), "true");
  EXPECT_EQ(ResultOf("f64", "-2.9", ": i64[] = cast %x"), "-2");
  EXPECT_EQ(ResultOf("f64", "nan", ": i32[] = cast %x"), "-2147483648");
  EXPECT_EQ(ResultOf("f64", "1e19", ": u64[] = cast %x"), "10000000000000000000");
  EXPECT_EQ(ResultOf("u64", "18446744073709551615", ": f32[] = cast %x"), "1.8446744e+19");
}

TEST(EvaluatorTest, FollowsStridesViewsAndSymbols) {
  const Graph graph = Parsed(R"(
    graph(%x: i64[2, n] at(-i0 + 2*i1)) {
      %totals = sum %x axes(1)
      %spread: i64[2, n] = view %totals at(i0)
      %column: i64[2, n] = index at(100*i1)
      %y = add %spread, %column
      return %y
    })");
  int64_t x[] = {1, 10, 2, 20, 3, 30};
  int64_t y[6];
  ASSERT_EQ(Evaluate(graph, {&x[1], y}, {3}), RunStatus::kDone);
  EXPECT_THAT(y, ElementsAre(60, 160, 260, 6, 106, 206));
}

TEST(EvaluatorTest, MultipliesABatchOfMatrices) {
  const Graph graph = Parsed("graph(%a: f32[2, 1, 2], %b: f32[2, 2, 2]) { %c = matmul %a, %b  return %c }");
  float a[] = {1, 2, 3, 4};
  float b[] = {1, 10, 100, 1000, 0, 1, -1, 0};
  float c[4];
  ASSERT_EQ(Evaluate(graph, {a, b, c}, {}), RunStatus::kDone);
  EXPECT_THAT(c, ElementsAre(201, 2010, -4, 3));
}

TEST(EvaluatorTest, AnInputIsItsContentsOnEntryAndALoadSeesStores) {
  const Graph graph = Parsed(R"(
    graph(%x: i32[3]) {
      %head: i32[2] = view %x at(i0)
      store %x, %head at(i0 + 1)
      %now: i32[3] = load %x at(i0)
      %change = sub %now, %x
      return %change
    })");
  int32_t x[] = {1, 2, 4};
  int32_t change[3];
  ASSERT_EQ(Evaluate(graph, {x, change}, {}), RunStatus::kDone);
  EXPECT_THAT(x, ElementsAre(1, 1, 2));
  EXPECT_THAT(change, ElementsAre(0, -1, -2));
}

TEST(EvaluatorTest, StopsAtAFailedCheck) {
  const Graph graph =
      Parsed("graph(%x: i8[]) { %ok = lt %x, 2  check %ok  %y = add %x, 1  store %x, %y at(0) return }");
  int8_t x = 1;
  EXPECT_EQ(Evaluate(graph, {&x}, {}), RunStatus::kDone);
  EXPECT_EQ(Evaluate(graph, {&x}, {}), RunStatus::kSideExit);
  EXPECT_EQ(x, 2);
}

TEST(EvaluatorTest, ReportsAValueTooLargeForMemory) {
  const Graph graph = Parsed("graph() { %i: i64[n] = index at(i0)  %s = sum %i axes(0)  return %s }");
  int64_t sum = 0;
  EXPECT_EQ(Evaluate(graph, {&sum}, {int64_t{1} << 61}), RunStatus::kOutOfMemory);
}

}  // namespace
}  // namespace suture
