#include "ir/schedule/verifier.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/ir/schedule_text.h"

namespace suture {
namespace {

using ::testing::EndsWith;

// The parser verifies what it has read.
std::string ViolationIn(const std::string& text) { return std::string(ParseSchedule(text).status().message()); }

std::string ViolationInStages(const char* stages) {
  return ViolationIn(absl::StrCat(R"(
    kernel0:
      for i0 < 64 in tiles of 16
        %0: f32 = load p0[i0]
        store p1[i0], %0
    kernel1:
      once
        %0: f32 = load p0[0]
        store p1[0], %0
    schedule:
      in0: f32[64]
      in1: bool[1]
      out0: f32[64]
      tmp0: f32[64] in slot0
      tmp1: f32[64] in slot0
      tmp2: f32[64] rolling_window
      slot0: 256 bytes
  )",
                                  stages));
}

TEST(ScheduleVerifierTest, AcceptsAWindowInsideItsWavefront) {
  EXPECT_EQ(ViolationInStages("wavefront lag(0) { kernel0(in0, tmp2) kernel0(tmp2, out0) }"), "");
}

TEST(ScheduleVerifierTest, NamesTheStageAndTheRuleThatItBreaks) {
  const std::pair<const char*, const char*> cases[] = {
      {"kernel0(in0, out0) kernel0(in0)", "stage 1: the kernel has another number of operands"},
      {"kernel0(in1, out0)", "another size than those of its operand"},
      {"kernel0(tmp0, tmp1)", "two of its buffers share a slot"},
      {"kernel0(in0, tmp2)", "outside the one stage that provides it"},
      {"wavefront lag(0) { kernel0(in0, tmp2) kernel1(tmp2, out0) }", "needs an outer axis and no chunks"},
      {"matmul[8, 8, 8](in0, in0, out0[i0 + 8*i1])", "the columns of a product's result must be adjacent"},
      {"matmul[8, 8, 8](in0, in1, out0[8*i0 + i1])", "the operands of a product differ in dtype"},
      {"with_epilogue { matmul[8, 8, 8](in0, in0, out0[8*i0 + i1]) kernel0(out0, out0) }", "must run inside a product"},
      {"batch_tiles items(4) windows(tmp2: 64 bytes) { check(in1) }", "batch tiles hold only kernels and products"},
      {"batch_tiles items(4) windows(tmp0: 64 bytes) { }", "must be a rolling window of some bytes"},
      {"check(in0)", "a condition must be a bool"},
      {"bind(in0) as n", "a symbol's value must be an i64"},
      {"swap(in0, out0)", "an input cannot be swapped"},
      {"alloc(tmp0)", "only a late buffer is allocated by a step"},
      {"label @0 label @0", "a label is defined twice"},
      {"label @0 jump @0", "only a loop can be jumped back to"},
      {"jump @4", "a jump has no label"},
  };
  for (const auto& [stages, rule] : cases) EXPECT_THAT(ViolationInStages(stages), EndsWith(rule)) << stages;
}

TEST(ScheduleVerifierTest, ChecksKernelsBuffersAndSlots) {
  EXPECT_THAT(ViolationIn("kernel0: once %0: f32 = constant 1 %1: f32 = add %0 schedule:"),
              EndsWith("kernel 0: an instruction has the wrong number of operands"));
  EXPECT_THAT(ViolationIn("kernel0: for i0 < 4 in tiles of 0 schedule:"), EndsWith("at least one index"));
  EXPECT_THAT(ViolationIn("schedule: tmp0: f32[4] in slot3"), EndsWith("buffer 0: it is in no slot of the schedule"));
  EXPECT_THAT(ViolationIn("schedule: in0: f32[4] rolling_window"), EndsWith("in a slot or a rolling window"));
  EXPECT_THAT(ViolationIn("schedule: slot0: 4 bytes above 0"), EndsWith("slot 0: it can lie only above earlier slots"));
}

}  // namespace
}  // namespace suture
