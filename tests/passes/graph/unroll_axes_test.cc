#include "passes/graph/unroll_axes.h"

#include <string>
#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "passes/graph/specialize.h"
#include "passes/pipeline.h"
#include "tests/passes/run_pass.h"

namespace suture {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string Distances(const char* dimensions) {
  return absl::Substitute(R"(
    graph(%x: f64[100, $0], %y: f64[200, $0]) {
      %a: f64[100, 200, $0] = view %x at(i0, i2)
      %b: f64[100, 200, $0] = view %y at(i1, i2)
      %d = sub %a, %b
      %q = mul %d, %d
      %s = sum %q axes(2)
      return %s
    })",
                          dimensions);
}

TEST(UnrollAxesTest, WritesOutOnlyAShortAxisOfPairs) {
  EXPECT_THAT(RunPass(UnrollShortAxes, Distances("3")), Not(HasSubstr("sum")));
  EXPECT_THAT(RunPass(UnrollShortAxes, Distances("40")), HasSubstr("sum"));
  EXPECT_THAT(RunPass(UnrollShortAxes, "graph(%x: f64[100, 3]) { %s = sum %x axes(1)  return %s }"), HasSubstr("sum"));
}

TEST(UnrollAxesTest, PairsReadPackedColumnsAndNothingElseIsStored) {
  const Schedule schedule = ScheduleGraph(Parsed(Distances("3"))).value();
  EXPECT_THAT(schedule.slot_bytes, testing::ElementsAre(1600, 1600, 1600));
  EXPECT_EQ(schedule.stages.size(), 2);
}

TEST(UnrollAxesTest, SymbolicShortAxisIsSpecialized) {
  Graph graph = Parsed(Distances("d"));
  EXPECT_TRUE(ShortAxisSymbols(graph).empty());
  graph.symbol_hints[0] = 3;
  EXPECT_THAT(ToString(Specialize(graph, ShortAxisSymbols(graph))), MatchesIr(Distances("3")));
}

}  // namespace
}  // namespace suture
