#include "passes/schedule/plan_buffers.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/passes/run_pass.h"

namespace suture {
namespace {

std::string WithCopy(const std::string& rest) {
  return R"(
    kernel0:
      once
        %0: u8 = load p0[0]
        store p1[0], %0
    schedule: )" +
         rest;
}

// Each stage reads one temporary and writes the next.
std::string Chain(const char* buffers) {
  return WithCopy(absl::StrCat(buffers, " kernel0(tmp0, tmp1) kernel0(tmp1, tmp2) kernel0(tmp2, tmp3)"));
}

TEST(PlanBuffersTest, ASlotIsReusedAfterItsLastUseAndGrowsToFit) {
  EXPECT_THAT(RunPass(PlanBuffers, Chain("tmp0: u8[10]  tmp1: u8[20]  tmp2: u8[30]  tmp3: u8[5]")),
              MatchesSchedule(Chain(R"(
    tmp0: u8[10] in slot0
    tmp1: u8[20] in slot1
    tmp2: u8[30] in slot0
    tmp3: u8[5] in slot1
    slot0: 30 bytes
    slot1: 20 bytes above 0)")));
}

TEST(PlanBuffersTest, SizesThatCannotBeComparedShareNoSlot) {
  EXPECT_THAT(RunPass(PlanBuffers, Chain("tmp0: u8[n]  tmp1: u8[n]  tmp2: u8[m]  tmp3: u8[n + 1]")),
              MatchesSchedule(Chain(R"(
    tmp0: u8[n] in slot0
    tmp1: u8[n] in slot1
    tmp2: u8[m] in slot2
    tmp3: u8[n + 1] in slot0
    slot0: n + 1 bytes
    slot1: n bytes above 0
    slot2: m bytes above 1)")));
}

TEST(PlanBuffersTest, LargeBuffersOverlapUnlessTheyAreAliveTogether) {
  const std::string last = " kernel0(tmp3, tmp4)";
  EXPECT_THAT(
      RunPass(PlanBuffers,
              Chain("tmp0: u8[40000*n]  tmp1: u8[10000*n]  tmp2: u8[20000*n]  tmp3: u8[20000*n]  tmp4: u8[8]") + last),
      MatchesSchedule(Chain(R"(
    tmp0: u8[40000*n] in slot1
    tmp1: u8[10000*n] in slot4
    tmp2: u8[20000*n] in slot2
    tmp3: u8[20000*n] in slot3
    tmp4: u8[8] in slot0
    slot0: 8 bytes
    slot1: 40000*n bytes above 0
    slot2: 20000*n bytes above 0
    slot3: 20000*n bytes above 2
    slot4: 10000*n bytes above 1, 2)") +
                      last));
}

TEST(PlanBuffersTest, InputsGetNoSlot) {
  EXPECT_THAT(RunPass(PlanBuffers, WithCopy("in0: u8[8]  tmp0: u8[8]  kernel0(in0, tmp0)")),
              MatchesSchedule(WithCopy("in0: u8[8]  tmp0: u8[8] in slot0  slot0: 8 bytes  kernel0(in0, tmp0)")));
}

TEST(PlanBuffersTest, ALateTemporaryTakesOverTheMemoryOfADeadOne) {
  EXPECT_THAT(RunPass(PlanBuffers, WithCopy(R"(
    in0: i64[1]  in1: u8[1]  tmp0: u8[n]  tmp1: u8[2*n]
    bind(in0) as n
    kernel0(in1, tmp0)
    kernel0(in1, tmp1))")),
              MatchesSchedule(WithCopy(R"(
    in0: i64[1]  in1: u8[1]  tmp0: u8[n] late  tmp1: u8[2*n] late
    bind(in0) as n
    alloc(tmp0)
    kernel0(in1, tmp0)
    swap(tmp0, tmp1)
    alloc(tmp1)
    kernel0(in1, tmp1))")));
}

}  // namespace
}  // namespace suture
