#include "passes/pipeline.h"

#include <stdexcept>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/ir/text.h"

namespace suture {
namespace {

using ::testing::ElementsAre;
using ::testing::StartsWith;

constexpr char kGraph[] = "graph(%x: f32[4]) { %y = mul %x, 1  %z = exp %y  return %z }";

std::string ErrorOf(Pass pass) {
  Module module{Parsed(kGraph), std::nullopt};
  return std::string(RunPasses({pass}, module).message());
}

TEST(PipelineTest, LogsTheModuleAfterEachPassThatChangesIt) {
  std::vector<std::string> log;
  ASSERT_TRUE(ScheduleGraph(Parsed(kGraph), [&](const std::string& entry) { log.push_back(entry); }).ok());
  EXPECT_THAT(log, ElementsAre("after fix-symbols: no change\n", "after expand-small-products: no change\n",
                               StartsWith("after simplify:\ngraph("), "after unroll-axes: no change\n",
                               StartsWith("after remove-dead:"), "after forward-concatenations: no change\n",
                               "after tidy-jumps: no change\n", StartsWith("after fuse:\nkernel0:"),
                               "after epilogues: no change\n", "after batch-tiles: no change\n",
                               "after wavefronts: no change\n", "after plan-buffers: no change\n"));
}

TEST(PipelineTest, NamesThePassThatLeftAnInvalidGraph) {
  const auto retype = [](Module& module) -> absl::StatusOr<bool> {
    module.graph.nodes.back().dtype = DType::kI8;
    return true;
  };
  EXPECT_EQ(ErrorOf({"retype", retype}), "pass `retype`: node 3: its type does not fit its operands");
}

TEST(PipelineTest, NamesThePassThatLeftAnInvalidSchedule) {
  Module module = *ParseModule("schedule: label @0");
  const auto repeat = [](Module& changed) -> absl::StatusOr<bool> {
    changed.schedule->stages.emplace_back(step::Label{0});
    return true;
  };
  EXPECT_EQ(RunPasses({{"repeat", repeat}}, module).message(), "pass `repeat`: stage 1: a label is defined twice");
}

TEST(PipelineTest, TurnsAnExceptionIntoAStatus) {
  EXPECT_EQ(ErrorOf({"faulty", [](Module&) -> absl::StatusOr<bool> { throw std::logic_error("a bug"); }}),
            "pass `faulty`: a bug");
}

}  // namespace
}  // namespace suture
