#include "passes/float_errors/watch_errors.h"

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/graph/verifier.h"
#include "tests/ir/text.h"

namespace suture {
namespace {

constexpr SiteErrors kSites[] = {{ErrorRule::kPoleAtZeroDivisor, kAllFloatErrors},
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

TEST(WatchErrorsTest, WatchesArithmeticOnConstantsUntilALoopReplacesThem) {
  const std::string watched = Watched(R"(
    graph(%a: f64[8], %goes_on: bool[]) {
      %x: f64[8] = alloc
      %y: f64[8] = alloc
      %zero: f64[] = constant 0
      %zeros: f64[8] = view %zero
      store %x, %zeros at(i0)
      %start: f64[8] = load %x at(i0)
      %p = mul %start, %start
      fallible %p, %start, %start site(0)
      store %y, %p at(i0)
      loop @0
      %old: f64[8] = load %x at(i0)
      %q = div %old, %old
      fallible %q, %old, %old site(0)
      %new = add %q, %a
      store %y, %new at(i0)
      swap %x, %y
      unless %goes_on jump @1
      jump @0
      label @1
      return %x
    })",
                                      Coverage::kWhatStatusMisses);
  EXPECT_THAT(watched, testing::ContainsRegex("mul [^\n]* watch"));
  EXPECT_THAT(watched, testing::ContainsRegex("div %[0-9]+, %[0-9]+\n"));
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
