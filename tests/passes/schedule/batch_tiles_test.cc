#include "passes/schedule/batch_tiles.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/passes/run_pass.h"

namespace suture {
namespace {

// A batch has 8 matrices of 256 x 256. Kernel 0 squares each element, and kernel 1 reverses the batch.
std::string WithBatch(const char* temporary, const std::string& stages) {
  return absl::StrCat(R"(
    kernel0:
      for i0 < 8, i1 < 65536 in tiles of 2048
        %0: f32 = load p0[65536*i0 + i1]
        %1: f32 = mul %0, %0
        store p1[65536*i0 + i1], %1
    kernel1:
      for i0 < 8, i1 < 65536 in tiles of 2048
        %0: f32 = load p0[-65536*i0 + i1]
        store p1[65536*i0 + i1], %0
    schedule:
      in0: f32[524288]
      in1: f32[65536]
      out0: f32[8, 256, 256]
      out1: f32[8, 256, 256]
      tmp0: f32[524288] )",
                      temporary, " ", stages);
}

std::string TimesWeights(const char* left, const char* result) {
  return absl::StrCat(" matmul[8, 256, 256, 256](", left, "[65536*i0 + 256*i1 + i2], in1[256*i1 + i2], ", result,
                      "[65536*i0 + 256*i1 + i2]) ");
}

std::string InTiles(const std::string& stages) {
  return " batch_tiles items(8) windows(tmp0: 262144 bytes) { " + stages + " } ";
}

TEST(BatchTilesTest, ALargeTemporaryBeforeAProductBecomesAWindow) {
  const std::string stages = "kernel0(in0, tmp0)" + TimesWeights("tmp0", "out0");
  EXPECT_THAT(RunPass(FormBatchTiles, WithBatch("", stages)),
              MatchesSchedule(WithBatch("rolling_window", InTiles(stages))));
}

TEST(BatchTilesTest, UnrelatedWorkMovesAheadOfTheTiles) {
  const std::string product = TimesWeights("tmp0", "out0");
  EXPECT_THAT(RunPass(FormBatchTiles, WithBatch("", "kernel0(in0, tmp0) kernel1(in0[458752], out1)" + product)),
              MatchesSchedule(
                  WithBatch("rolling_window", "kernel1(in0[458752], out1)" + InTiles("kernel0(in0, tmp0)" + product))));
}

TEST(BatchTilesTest, LeavesStagesThatCannotBeCutIntoItems) {
  for (const std::string& stages : {
           TimesWeights("in0", "tmp0") + "kernel1(tmp0[458752], out0)",       // The items read each other.
           "kernel0(in0, tmp0) poll exit(1)" + TimesWeights("tmp0", "out0"),  // The run may end in between.
           std::string("kernel0(in0, tmp0) kernel0(tmp0, out0)"),             // There is no product.
       }) {
    EXPECT_THAT(RunPass(FormBatchTiles, WithBatch("", stages)), MatchesSchedule(WithBatch("", stages)));
  }
}

}  // namespace
}  // namespace suture
