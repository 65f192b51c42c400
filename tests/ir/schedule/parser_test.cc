#include "ir/schedule/parser.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "passes/pipeline.h"
#include "tests/backend/random_graph.h"
#include "tests/ir/schedule_text.h"

namespace suture {
namespace {

TEST(ScheduleParserTest, ReadsEachKindOfStepBack) {
  const std::string text = R"(kernel0:
  for i0 < n in blocks of 2, i1 < 8 in tiles of 4
    %0: f32 = constant -1.5
    for i2 < 16
      %1: f32 = load p0[128*i0 + 16*i1 + i2]
      store row2[i2], %1
      %3: f32 = sum %1 strict
    %4: f32 = div %3, %0 watch(table, 3)
    store p1[8*i0 + i1], %4 with spare
schedule may_alias:
  in0: f32[128*n]
  in1: bool[1]
  in2: i64[1]
  out0: f32[n, 8] at(i0 + n*i1)
  tmp0: f32[k] late swapped
  tmp1: f32[k] outlives_block late swapped
  tmp2: f32[64] in slot1
  slot0: 8 bytes
  slot1: 256 bytes above 0
  bind(in2) as k
  alloc(tmp0)
  loop @0 turns(12)
  poll exit(1, [k] of tmp0[i0], in2)
  kernel0(in0[3], out0)
  matmul[n, 8, 8, 16](in0[128*i0 + 16*i1 + i2], in0[i1 + 16*i2], tmp2[8*i1 + i2]) in blocks of 4 x 8
  causal_attention[8, 8, 4, 4](in0[4*i0 + i1], in0[4*i0 + i1], in0[4*i0 + i1], in0, tmp2[4*i0 + i1])
  call2([8, 8] of tmp2[8*i0 + i1], [k] of tmp0[i0]) exit(2)
  call3(in2, [k] of tmp0[i0], in2) subroutine(1, 1)
  check(in1)
  swap(tmp0, tmp1)
  unless(in1) jump @1
  jump @0
  label @1
)";
  EXPECT_EQ(ToString(ScheduleFrom(text)), text);
}

TEST(ScheduleParserTest, ReadsTheDumpAfterEachPassOnRandomGraphs) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Module module{RandomTestCase(seed).graph};
    const auto read_back = [&](const std::string& /*entry*/) {
      if (!module.schedule) return;
      const absl::StatusOr<ParsedSchedule> parsed = ParseSchedule(module.ToString(), module.graph.symbol_names);
      ASSERT_TRUE(parsed.ok()) << parsed.status() << "\n" << module.ToString();
      EXPECT_EQ(ToString(*parsed), module.ToString());
      for (size_t i = 0; i < module.schedule->kernels.size(); ++i) {
        const LoopNest& before = module.schedule->kernels[i];
        const LoopNest& after = parsed->schedule.kernels.at(i);
        EXPECT_EQ(after.instructions, before.instructions) << before.ToString();
        EXPECT_EQ(after.UnitShape(), before.UnitShape());
        EXPECT_EQ(after.row_count, before.row_count);
      }
    };
    EXPECT_EQ(RunPasses(Pipeline(), module, read_back), absl::OkStatus()) << "seed " << seed;
  }
}

TEST(ScheduleParserTest, AnErrorNamesTheLineAndTheCause) {
  const auto error_of = [](const std::string& text) { return std::string(ParseSchedule(text).status().message()); };
  EXPECT_EQ(error_of("schedule:\n kernel3()"), "line 2: kernel3 is not defined");
  EXPECT_EQ(error_of("schedule:\n in0: f32[4]\n check(tmp0)"), "line 3: tmp0 is not defined");
  EXPECT_EQ(error_of("schedule:\n in0: f32[4]\n matmul[2, 2](in0)"), "line 3: a product has too few extents");
  EXPECT_EQ(error_of("schedule:\n fly"), "line 2: `fly` is not a stage");
  EXPECT_EQ(error_of("kernel0:\n once\n %0: f32 = exp %7"), "line 3: %7 is not defined");
  std::string nested = "schedule:";
  for (int i = 0; i < 100'000; ++i) absl::StrAppend(&nested, " batch_tiles items(2) windows() {");
  EXPECT_EQ(error_of(nested), "line 1: stages are nested too deeply");
}

}  // namespace
}  // namespace suture
