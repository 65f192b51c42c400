#include "passes/graph/rewrite.h"
#include "tests/passes/run_pass.h"

namespace suture {
namespace {

TEST(RemoveDeadTest, DropsUnusedValuesAndUnreadStoresButNoInput) {
  EXPECT_THAT(RunPass(RemoveDeadNodes, R"(
    graph(%x: f32[n], %unused: f32[n]) {
      %a = exp %unused
      %memory: f32[n] = alloc
      store %memory, %x at(i0)
      %y: f32[n] = load %memory at(i0)
      store %memory, %a at(i0)
      return %y
    })"),
              MatchesIr(R"(
    graph(%x: f32[n], %unused: f32[n]) {
      %memory: f32[n] = alloc
      store %memory, %x at(i0)
      %y: f32[n] = load %memory at(i0)
      return %y
    })"));
}

TEST(RemoveDeadTest, KeepsChecksAndStoresThatCanBeSeen) {
  constexpr char kText[] = R"(
    graph(%x: f32[]) {
      %positive = lt 0, %x
      check %positive
      %result: f32[] = alloc
      store %result, %x at(0)
      %y = neg %x
      store %x, %y at(0)
      return %result
    })";
  EXPECT_THAT(RunPass(RemoveDeadNodes, kText), MatchesIr(kText));
}

}  // namespace
}  // namespace suture
