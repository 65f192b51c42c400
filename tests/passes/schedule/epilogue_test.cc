#include "passes/schedule/epilogue.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/passes/run_pass.h"

namespace suture {
namespace {

// Each buffer holds a matrix of 128 x 64.
std::string WithTanh(const std::string& stages, const char* more_kernels = "") {
  return absl::StrCat(R"(
    kernel0:
      for i0 < 8192 in tiles of 2048
        %0: f32 = load p0[i0]
        %1: f32 = tanh %0
        store p1[i0], %1
  )",
                      more_kernels, R"(
    schedule:
      in0: f32[8192]
      in1: f32[8192]
      out0: f32[128, 64]
      out1: f32[128, 64]
      tmp0: f32[8192]
  )",
                      stages);
}

constexpr char kTanhAlongRows[] = R"(
    kernel1:
      for i0 < 128
        for i1 < 64 by the product's blocks in vectors
          %0: f32 = load p0[64*i0 + i1]
          %1: f32 = tanh %0
          store p1[64*i0 + i1], %1
)";

std::string ProductInto(const char* result) {
  return absl::StrCat(" matmul[128, 64, 64](in0[64*i0 + i1], in1[64*i0 + i1], ", result, "[64*i0 + i1]) ");
}

TEST(EpilogueTest, ElementwiseWorkRunsAlongTheRowsOfTheProduct) {
  EXPECT_THAT(
      RunPass(AttachEpilogues, WithTanh(ProductInto("tmp0") + "kernel0(tmp0, out0)")),
      MatchesSchedule(WithTanh("with_epilogue {" + ProductInto("tmp0") + "kernel1(tmp0, out0) }", kTanhAlongRows)));
}

TEST(EpilogueTest, EachProductMovesDownToItsOwnUser) {
  const std::string before = ProductInto("out0") + ProductInto("out1") + "kernel0(out0, out0) kernel0(out1, out1)";
  const std::string after = "with_epilogue {" + ProductInto("out0") + "kernel1(out0, out0) }" +  //
                            "with_epilogue {" + ProductInto("out1") + "kernel1(out1, out1) }";
  EXPECT_THAT(RunPass(AttachEpilogues, WithTanh(before)), MatchesSchedule(WithTanh(after, kTanhAlongRows)));
}

TEST(EpilogueTest, LeavesAProductThatCannotRunWithItsUser) {
  for (const char* rest : {
           "kernel0(tmp0, in0)",                      // The user overwrites a factor.
           "kernel0(out1, in1) kernel0(tmp0, out0)",  // A factor is overwritten on the way to the user.
           "poll exit(1) kernel0(tmp0, out0)",        // The run may end on the way.
           "kernel0(tmp0[1], out0)",                  // The user reads elements of another block.
       }) {
    const std::string text = WithTanh(ProductInto("tmp0") + rest);
    EXPECT_THAT(RunPass(AttachEpilogues, text), MatchesSchedule(text));
  }
}

}  // namespace
}  // namespace suture
