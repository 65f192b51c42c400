#include "passes/schedule/wavefront.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/passes/run_pass.h"

namespace suture {
namespace {

// Kernel 0 adds the rows above and below, kernel 1 copies, kernel 2 copies upside down, and kernel 3 is tiny.
std::string WithSweeps(const char* header, const char* stages) {
  return absl::StrCat(R"(
    kernel0:
      for i0 < 400, i1 < 500 in tiles of 512
        %0: f64 = load p0[500*i0 + i1]
        %1: f64 = load p0[500*i0 + i1 + 1000]
        %2: f64 = add %0, %1
        store p1[500*i0 + i1], %2
    kernel1:
      for i0 < 400, i1 < 500 in tiles of 512
        %0: f64 = load p0[500*i0 + i1]
        store p1[500*i0 + i1], %0
    kernel2:
      for i0 < 400, i1 < 500 in tiles of 512
        %0: f64 = load p0[-500*i0 + i1]
        store p1[500*i0 + i1], %0
    kernel3:
      once
        %0: f64 = load p0[0]
        store p1[0], %0
  )",
                      header, stages);
}

constexpr char kBuffers[] = "schedule: in0: f64[201000]  out0: f64[]  tmp0: f64[200000] ";
constexpr char kBuffersWithWindow[] = "schedule: in0: f64[201000]  out0: f64[]  tmp0: f64[200000] rolling_window ";

TEST(WavefrontTest, AStencilInPlaceRunsAsAWavefrontThroughARollingWindow) {
  EXPECT_THAT(RunPass(FormWavefronts, WithSweeps(kBuffers, "kernel0(in0, tmp0) kernel1(tmp0, in0[500])")),
              MatchesSchedule(
                  WithSweeps(kBuffersWithWindow, "wavefront lag(1) { kernel0(in0, tmp0) kernel1(tmp0, in0[500]) }")));
}

TEST(WavefrontTest, ATemporaryThatIsReadAgainKeepsItsMemory) {
  EXPECT_THAT(
      RunPass(FormWavefronts, WithSweeps(kBuffers, "kernel0(in0, tmp0) kernel3(tmp0, out0) kernel1(tmp0, in0[500])")),
      MatchesSchedule(
          WithSweeps(kBuffers, "wavefront lag(1) { kernel0(in0, tmp0) kernel1(tmp0, in0[500]) } kernel3(tmp0, out0)")));
}

TEST(WavefrontTest, LeavesKernelsWhoseDependenceHasNoSmallBound) {
  for (const char* stages : {
           "kernel1(in0, tmp0) kernel2(tmp0[199500], in0)",                  // The first row needs the last.
           "kernel1(in0, tmp0) kernel1(tmp0, in0[100000])",                  // The lag would be half of the rows.
           "kernel0(in0, tmp0) kernel3(in0, out0) kernel1(tmp0, in0[500])",  // A kernel between them needs the old
                                                                             // input.
       }) {
    EXPECT_THAT(RunPass(FormWavefronts, WithSweeps(kBuffers, stages)), MatchesSchedule(WithSweeps(kBuffers, stages)));
  }
}

TEST(WavefrontTest, LeavesWritesToInputsThatMayAlias) {
  const std::string text = WithSweeps("schedule may_alias: in0: f64[201000]  tmp0: f64[200000] ",
                                      "kernel0(in0, tmp0) kernel1(tmp0, in0[500])");
  EXPECT_THAT(RunPass(FormWavefronts, text), MatchesSchedule(text));
}

}  // namespace
}  // namespace suture
