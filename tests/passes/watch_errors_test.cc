#include "passes/watch_errors.h"

#include <string>

#include "gtest/gtest.h"
#include "ir/verifier.h"
#include "tests/ir/text.h"

namespace suture {
namespace {

constexpr ErrorSite kSites[] = {{ErrorRule::kPoleAtZeroDivisor, kAllFloatErrors},
                                {ErrorRule::kOnlyPoles, kAllFloatErrors},
                                {ErrorRule::kIntegerDivision, BitOf(FloatError::kDivideByZero)}};

constexpr const char* kQuotientAndLogarithm = R"(
  graph(%a: f64[8], %b: f64[8]) {
    %q = div %a, %b
    fallible %q, %a, %b site(0)
    %r = log %q
    fallible %r, %q site(1)
    return %r
  })";

std::string Watched(const char* text, Coverage coverage) {
  const Graph graph = WatchErrors(Parsed(text), kSites, coverage, true).graph;
  EXPECT_EQ(Verify(graph), absl::OkStatus());
  return ToString(graph);
}

TEST(WatchErrorsTest, LeavesArithmeticToTheStatusButNotFunctions) {
  EXPECT_EQ(Watched(kQuotientAndLogarithm, Coverage::kWhatStatusMisses), ToString(Parsed(R"(
    graph(%a: f64[8], %b: f64[8]) {
      %q = div %a, %b
      %r = log %q watch(s0, 0)
      return %r
    })")));
}

TEST(WatchErrorsTest, GivesEachSiteARowWhenThorough) {
  EXPECT_EQ(Watched(kQuotientAndLogarithm, Coverage::kEverything), ToString(Parsed(R"(
    graph(%a: f64[8], %b: f64[8]) {
      %q = div %a, %b watch(s0, 0)
      %r = log %q watch(s0, 1)
      return %r
    })")));
}

TEST(WatchErrorsTest, WritesOutTheConditionOfWhatHasNoWatch) {
  EXPECT_EQ(Watched(R"(
    graph(%i: i64[8], %j: i64[8]) {
      %r = remainder %i, %j
      fallible %r, %i, %j site(2)
      return %r
    })",
                    Coverage::kWhatStatusMisses),
            ToString(Parsed(R"(
    graph(%i: i64[8], %j: i64[8]) {
      %r = remainder %i, %j
      %zero = eq %j, 0
      %flag: bool[] = alloc
      %any = max %zero axes(0)
      %old: bool[] = load %flag at(0)
      %new = or %old, %any
      store %flag, %new at(0)
      return %r, %flag
    })")));
}

}  // namespace
}  // namespace suture
