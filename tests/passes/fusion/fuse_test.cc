#include "passes/fusion/fuse.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "ir/schedule/printer.h"
#include "passes/schedule/plan_buffers.h"
#include "tests/ir/text.h"

namespace suture {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

Schedule Fused(std::string_view text) {
  const Graph graph = Parsed(text);
  Schedule schedule = FuseLoops(graph);
  PlanBuffers(schedule, graph.symbol_hints);
  return schedule;
}

int64_t Count(const LoopNest& nest, Op op) { return std::ranges::count(nest.instructions, op, &Instruction::op); }
int64_t Passes(const LoopNest& nest) {
  return std::ranges::count(nest.blocks, true, &LoopNest::InstructionBlock::loops);
}

TEST(FuseTest, PointwiseWorkOnDenseArraysIsOneFlatLoop) {
  EXPECT_EQ(ToString(Fused(R"(
    graph(%a: f64[m, n], %b: f64[m, n]) {
      %product = mul %a, %b
      %y = add %product, 1
      return %y
    })"),
                     {"m", "n"}),
            R"(kernel0:
  for i0 < m*n in tiles of 2048
    %0: f64 = load p0[i0]
    %1: f64 = load p1[i0]
    %2: f64 = mul %0, %1
    %3: f64 = constant 1.0
    %4: f64 = add %2, %3
    store p2[i0], %4
schedule:
  in0: f64[m*n]
  in1: f64[m*n]
  out0: f64[m, n]
  kernel0(in0, in1, out0)
)");
}

TEST(FuseTest, OutputsThatShareACostlyValueComputeItOnce) {
  const Schedule schedule = Fused("graph(%x: f64[n]) { %e = exp %x  %a = add %e, 1  %b = sub %e, %x  return %a, %b }");
  ASSERT_THAT(schedule.stages, SizeIs(1));
  EXPECT_EQ(Count(schedule.kernels[0], Op::kExp), 1);
  EXPECT_THAT(schedule.slot_bytes, IsEmpty());
}

TEST(FuseTest, ACostlyValueIsComputedBeforeItIsBroadcast) {
  const Schedule schedule = Fused(R"(
    graph(%x: f32[m, n], %row: f32[n]) {
      %e = exp %row
      %spread: f32[m, n] = view %e at(i1)
      %y = mul %x, %spread
      return %y
    })");
  ASSERT_THAT(schedule.kernels, SizeIs(2));
  EXPECT_EQ(Count(schedule.kernels[0], Op::kExp), 1);
  EXPECT_EQ(schedule.kernels[0].rank(), 1);
}

TEST(FuseTest, SoftmaxIsOneKernelThatKeepsItsWeightsInARow) {
  for (const char* shape : {"1024, 1024", "m, n"}) {
    const Schedule schedule = Fused(absl::Substitute(R"(
      graph(%x: f32[$0]) {
        %largest = max %x axes(1)
        %shift: f32[$0] = view %largest at(i0)
        %shifted = sub %x, %shift
        %weights = exp %shifted
        %total = sum %weights axes(1)
        %scale: f32[$0] = view %total at(i0)
        %y = div %weights, %scale
        return %y
      })",
                                                     shape));
    ASSERT_THAT(schedule.stages, SizeIs(1));
    EXPECT_EQ(Passes(schedule.kernels[0]), 3);
    EXPECT_EQ(Count(schedule.kernels[0], Op::kExp), 1);
    EXPECT_EQ(schedule.kernels[0].row_count, 1);
    EXPECT_THAT(schedule.slot_bytes, IsEmpty());
  }
}

TEST(FuseTest, LayerNormIsOneKernel) {
  const Schedule schedule = Fused(R"(
    graph(%x: f32[m, 768], %gain: f32[768]) {
      %total = sum %x axes(1)
      %mean = div %total, 768
      %means: f32[m, 768] = view %mean at(i0)
      %centered = sub %x, %means
      %squares = mul %centered, %centered
      %scatter = sum %squares axes(1)
      %variance = div %scatter, 768
      %deviation = sqrt %variance
      %deviations: f32[m, 768] = view %deviation at(i0)
      %normal = div %centered, %deviations
      %gains: f32[m, 768] = view %gain at(i1)
      %y = mul %normal, %gains
      return %y
    })");
  ASSERT_THAT(schedule.stages, SizeIs(1));
  EXPECT_EQ(Passes(schedule.kernels[0]), 3);
  EXPECT_THAT(schedule.slot_bytes, IsEmpty());
}

TEST(FuseTest, ReductionsOfOneArrayShareALoop) {
  const Schedule schedule = Fused("graph(%x: f32[m, n]) { %a = min %x axes(1)  %b = max %x axes(1)  return %a, %b }");
  ASSERT_THAT(schedule.stages, SizeIs(1));
  EXPECT_EQ(Count(schedule.kernels[0], Op::kLoad), 1);
}

TEST(FuseTest, ALongSumIsCutIntoPiecesForThreads) {
  const Schedule schedule = Fused("graph(%x: f32[1000000]) { %s = sum %x axes(0)  return %s }");
  ASSERT_THAT(schedule.stages, SizeIs(2));
  EXPECT_GT(ElementCount(schedule.kernels[0].UnitShape()).constant(), 16);
}

TEST(FuseTest, VectorsRunAlongMemoryWhicheverAxisIsReduced) {
  for (const int axis : {0, 1}) {
    const LoopNest nest =
        Fused(absl::Substitute("graph(%x: f32[90, 100] at(i0 + 90*i1)) { %s = sum %x axes($0)  return %s }", axis))
            .kernels[0];
    EXPECT_EQ(nest.instructions[0].index.strides[nest.vector_axis], 1);
  }
}

TEST(FuseTest, VeryShortRowsTakeALaneEach) {
  const LoopNest nest = Fused("graph(%x: f64[n, 3]) { %s = sum %x axes(1)  return %s }").kernels[0];
  EXPECT_EQ(nest.extents[nest.vector_axis], SymInt::Symbol(0));
}

TEST(FuseTest, AnUpdateInPlaceNeedsACopyOnlyIfItOverlapsItself) {
  const auto update = [](int offset) {
    return Fused(absl::Substitute(
        "graph(%x: f32[9]) { %old: f32[8] = view %x at(i0)  %new = neg %old  store %x, %new at(i0 + $0)  return }",
        offset));
  };
  EXPECT_THAT(update(0).slot_bytes, IsEmpty());
  EXPECT_THAT(update(1).slot_bytes, ElementsAre(32));
}

TEST(FuseTest, ACopyBetweenInputsGoesThroughATemporaryIfTheyMayAlias) {
  const auto copy = [](const char* aliasing) {
    return Fused(absl::Substitute("graph(%x: f32[8], %y: f32[8]) $0 { store %x, %y at(i0)  return }", aliasing));
  };
  EXPECT_THAT(copy("").stages, SizeIs(1));
  EXPECT_THAT(copy("may_alias").stages, SizeIs(2));
}

TEST(FuseTest, WorkWaitsForACheck) {
  const auto ending_in = [](const char* ending) {
    return Fused(absl::Substitute(
                     "graph(%x: f32[n]) { %ok = le 0, %x  %all = min %ok axes(0)  check %all  %y = sqrt %x  $0 }",
                     ending))
        .stages;
  };
  const auto kernel = testing::Truly([](const Stage& stage) { return stage.Is<step::KernelCall>(); });
  const auto check = testing::Truly([](const Stage& stage) { return stage.Is<step::Check>(); });
  EXPECT_THAT(ending_in("return %y"), ElementsAre(kernel, check, kernel));
  EXPECT_THAT(ending_in("store %x, %y at(i0)  return"), ElementsAre(kernel, check, kernel));
}

TEST(FuseTest, AProductReadsViewsInPlaceAndWritesItsOutputDirectly) {
  EXPECT_EQ(
      ToString(Fused("graph(%x: f32[16, 32]) { %t: f32[32, 16] = view %x at(i1, i0)  %y = matmul %x, %t  return %y }")),
      "schedule:\n  in0: f32[512]\n  out0: f32[16, 16]\n  matmul[16, 16, 32](in0[32*i0 + i1], in0[i0 + 32*i1], "
      "out0[16*i0 + i1])\n");
}

TEST(FuseTest, LayersShareOneKernelAndTwoSlots) {
  const Schedule schedule = Fused(R"(
    graph(%x: f32[m, 32], %w: f32[32, 32]) {
      %a = matmul %x, %w
      %b = tanh %a
      %c = matmul %b, %w
      %d = tanh %c
      %e = matmul %d, %w
      %f = tanh %e
      return %f
    })");
  EXPECT_THAT(schedule.stages, SizeIs(6));
  EXPECT_THAT(schedule.kernels, SizeIs(1));
  EXPECT_THAT(schedule.slot_bytes, SizeIs(2));
}

TEST(FuseTest, AnEmptyArrayNeedsNoKernel) {
  EXPECT_THAT(Fused("graph(%x: f32[n, 0]) { %y = exp %x  return %y }").stages, IsEmpty());
}

}  // namespace
}  // namespace suture
