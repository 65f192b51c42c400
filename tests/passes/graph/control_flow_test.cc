#include <algorithm>
#include <string>

#include "gtest/gtest.h"
#include "passes/fusion/fuse.h"
#include "passes/graph/rewrite.h"
#include "passes/graph/tidy_jumps.h"
#include "passes/schedule/plan_buffers.h"
#include "tests/passes/run_pass.h"

namespace suture {
namespace {

using ::testing::HasSubstr;

constexpr const char* kRunningSums = R"(
    graph(%x: f64[n]) {
      %out: f64[n] = alloc
      %next: i64[] = alloc
      %zero: i64[] = constant 0
      store %next, %zero at(0)
      loop @0 turns(64)
        %i: i64[] = load %next at(0)
        bind %i as k
        poll %out, %i exit(1)
        %n: i64[] = index at(n)
        %more = lt %i, %n
        unless %more jump @1
        %head: f64[k + 1] = view %x at(i0)
        %sum = sum %head axes(0)
        store %out, %sum at(k)
        %after = add %i, 1
        store %next, %after at(0)
        jump @0
      label @1
      return %out
    })";

TEST(ControlFlowTest, PrintedLoopParsesBack) {
  const std::string text = ToString(Parsed(kRunningSums));
  EXPECT_THAT(text, HasSubstr("\n    bind %2 as k\n"));
  EXPECT_EQ(ToString(Parsed(text)), text);
}

TEST(ControlFlowTest, VerifierRejectsBadJumps) {
  EXPECT_THAT(ParseGraph("graph() { jump @1  return }").status().ToString(), HasSubstr("label 1 is not defined"));
  EXPECT_THAT(ParseGraph("graph() { label @1  jump @1  return }").status().ToString(), HasSubstr("only a `loop`"));
}

TEST(ControlFlowTest, CheckInALoopThatWritesAnInputNeedsItsOwnExit) {
  constexpr const char* kText =
      "graph(%x: bool[]) { loop @0  %v: bool[] = load %x at(0)  check %v  store %x, %v at(0)  jump @0  return }";
  EXPECT_THAT(ParseGraph(kText).status().ToString(), HasSubstr("a check follows a store to an input"));
}

TEST(ControlFlowTest, StoreThatTheNextTurnReadsIsLive) {
  EXPECT_THAT(RunPass(RemoveDeadNodes, kRunningSums), MatchesIr(kRunningSums));
}

TEST(ControlFlowTest, TidyingShortensChainsAndDropsWhatCannotRun) {
  EXPECT_THAT(RunPass(TidyJumps, R"(
    graph(%c: bool[], %x: f32[4]) {
      unless %c jump @0
      %y = neg %x
      store %x, %y at(i0)
      jump @1
      %z = exp %x
      store %x, %z at(i0)
      label @0
      jump @1
      label @1
      return
    })"),
              MatchesIr(R"(
    graph(%c: bool[], %x: f32[4]) {
      unless %c jump @1
      %y = neg %x
      store %x, %y at(i0)
      label @1
      return
    })"));
}

TEST(ControlFlowTest, BufferOfABoundSizeGetsMemoryOnEachPathThatUsesIt) {
  Schedule schedule = FuseLoops(Parsed(R"(
    graph(%c: bool[], %k: i64[]) {
      bind %k as n
      %out: i64[n] = alloc
      unless %c jump @0
      %all: i64[n] = index at(i0)
      store %out, %all at(i0)
      label @0
      return %out
    })"));
  PlanBuffers(schedule, {});
  EXPECT_EQ(std::ranges::count_if(schedule.stages, &Stage::Is<step::Alloc>), 2);
  EXPECT_TRUE(schedule.stages.back().Is<step::Alloc>());
}

TEST(ControlFlowTest, BufferThatTakesFromAGrowableOneGetsNoMemoryOfItsOwn) {
  Schedule schedule = FuseLoops(Parsed(R"(
    graph(%x: f32[4], %k: i64[]) {
      %given: f32[4] = alloc
      %holder: f32[72057594037927936] = alloc
      store %given, %x at(i0)
      swap %holder, %given
      reserve %holder, %k
      bind %k as n
      %taken: f32[n] = alloc
      swap %taken, %holder
      %all: f32[n] = load %taken at(i0)
      %total = sum %all axes(0)
      return %total
    })"));
  PlanBuffers(schedule, {4});
  EXPECT_EQ(std::ranges::count_if(schedule.stages, &Stage::Is<step::Alloc>), 1);
  EXPECT_EQ(std::ranges::count_if(schedule.buffers, &Buffer::is_late), 3);
}

}  // namespace
}  // namespace suture
