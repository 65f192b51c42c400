#include "passes/schedule/plan_buffers.h"

#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace suture {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Each step reads one temporary and writes the next.
Schedule Chain(const std::vector<SymInt>& bytes) {
  Schedule schedule;
  for (const SymInt& count : bytes) schedule.buffers.push_back({DType::kU8, count});
  for (int i = 1; i < std::ssize(bytes); ++i) schedule.steps.push_back({Op::kStore, {{i - 1, {}}, {i, {}}}});
  return schedule;
}

std::vector<int> PlannedSlots(Schedule& schedule, const std::vector<int64_t>& hints = {4, 4}) {
  EXPECT_TRUE(PlanBuffers(schedule, hints));
  std::vector<int> slots;
  for (const Buffer& buffer : schedule.buffers) slots.push_back(buffer.slot);
  return slots;
}

TEST(PlanBuffersTest, ASlotIsReusedAfterItsLastUseAndGrowsToFit) {
  Schedule schedule = Chain({10, 20, 30, 5});
  EXPECT_THAT(PlannedSlots(schedule), ElementsAre(0, 1, 0, 1));
  EXPECT_THAT(schedule.slot_bytes, ElementsAre(30, 20));
}

TEST(PlanBuffersTest, SizesThatCannotBeComparedShareNoSlot) {
  const SymInt n = SymInt::Symbol(0);
  Schedule schedule = Chain({n, n, SymInt::Symbol(1), n + 1});
  EXPECT_THAT(PlannedSlots(schedule), ElementsAre(0, 1, 2, 0));
}

TEST(PlanBuffersTest, LargeBuffersOverlapUnlessTheyAreAliveTogether) {
  const SymInt n = SymInt::Symbol(0);
  Schedule schedule = Chain({n * 4, n, n * 2, n * 2, 8});
  EXPECT_THAT(PlannedSlots(schedule, {1 << 20}), ElementsAre(1, 4, 2, 3, 0));
  EXPECT_THAT(schedule.slots_beneath,
              ElementsAre(IsEmpty(), ElementsAre(0), ElementsAre(0), ElementsAre(2), ElementsAre(1, 2)));
}

TEST(PlanBuffersTest, InputsGetNoSlot) {
  Schedule schedule = Chain({8, 8});
  schedule.input_count = 1;
  EXPECT_THAT(PlannedSlots(schedule), ElementsAre(-1, 0));
}

}  // namespace
}  // namespace suture
