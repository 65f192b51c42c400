#include "runtime/executable.h"

#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace suture {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

constexpr int64_t kMoreThanMemory = int64_t{1} << 50;

// Adds one to the element of its operand for each unit.
void CountVisits(void* const* operands, const int64_t* /*symbols*/, int64_t begin, int64_t end, void* /*rows*/) {
  for (int64_t unit = begin; unit < end; ++unit) ++std::atomic_ref(static_cast<int32_t*>(operands[0])[unit]);
}

// The schedule runs one kernel on one input. The symbols are the number of units, the elements in each, and the input's
// offset.
Schedule OneKernel() {
  LoopNest nest{.extents = {SymInt::Symbol(0), SymInt::Symbol(1)}, .outer_rank = 1, .vector_axis = 1};
  nest.instructions.push_back({.op = Op::kLoad, .dtype = DType::kI32, .memory = 0});
  return {.input_count = 1,
          .buffers = {{DType::kI32, SymInt::Symbol(0)}},
          .kernels = {nest},
          .stages = {step::KernelCall{0, {{0, {{}, SymInt::Symbol(2)}}}}}};
}

Executable Counting(Schedule schedule) {
  return {std::move(schedule), {{reinterpret_cast<void*>(CountVisits)}}, {}, {}, 16};
}

TEST(ExecutableTest, RunsEachUnitOnceWhetherOrNotThreadsShareThem) {
  for (const int64_t elements : {2, 1'000'000}) {
    std::vector<int32_t> visits(1001);
    ASSERT_EQ(Counting(OneKernel()).Run({visits.data()}, {1001, elements, 0}), RunStatus::kDone);
    EXPECT_THAT(visits, Each(1));
  }
}

TEST(ExecutableTest, AnOperandStartsAtItsOffset) {
  int32_t visits[4] = {};
  Counting(OneKernel()).Run({visits}, {2, 2, 1});
  EXPECT_THAT(visits, ElementsAre(0, 1, 1, 0));
}

TEST(ExecutableTest, CyclesGrowWithTheElements) {
  const Executable executable = Counting(OneKernel());
  EXPECT_GT(executable.Estimate({10, 10, 0}).cycles, 0);
  EXPECT_DOUBLE_EQ(executable.Estimate({30, 20, 0}).cycles, 6 * executable.Estimate({10, 10, 0}).cycles);
}

TEST(ExecutableTest, WithoutMemoryForTemporariesItExitsBeforeAnyStep) {
  Schedule schedule = OneKernel();
  schedule.slot_bytes = {SymInt::Symbol(1) * 8};
  schedule.slots_beneath = {{}};
  const Executable executable = Counting(schedule);
  int32_t visits[2] = {};
  EXPECT_EQ(executable.Run({visits}, {2, kMoreThanMemory, 0}), RunStatus::kSideExit);
  EXPECT_EQ(executable.Run({visits}, {2, INT64_MAX, 0}), RunStatus::kSideExit);
  EXPECT_THAT(visits, Each(0));
}

TEST(ExecutableTest, WithoutMemoryForRowsItFails) {
  Schedule schedule = OneKernel();
  schedule.kernels[0].row_count = 1;
  int32_t visits[2] = {};
  EXPECT_EQ(Counting(schedule).Run({visits}, {2, kMoreThanMemory, 0}), RunStatus::kOutOfMemory);
}

}  // namespace
}  // namespace suture
