#include "ir/schedule/restore_points.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "passes/fusion/fuse.h"
#include "passes/schedule/plan_buffers.h"
#include "tests/passes/run_pass.h"

namespace suture {
namespace {

// Gives the restore point of the one product in a graph: "start", "poll" or "none".
std::string PointOfProduct(const std::string& body) {
  Schedule schedule =
      FuseLoops(Parsed(absl::StrCat("graph(%c: bool[], %w: f32[64, 64], %v: f32[64, 64]) {", body, "}")));
  PlanBuffers(schedule, {});
  const auto product = std::ranges::find_if(schedule.stages, &Stage::Is<step::Product>);
  const int point = FindRestorePoints(schedule).at(product - schedule.stages.begin());
  return point == kRestoreAtStart ? "start" : point == kNoRestorePoint ? "none" : "poll";
}

constexpr const char* kProduct = " %a: f32[64, 64] = load %w at(64*i0 + i1)  %p = matmul %a, %a ";
constexpr const char* kWriteInput = " %z: f32[] = constant 0  store %v, %z at(0)  label @7 ";
constexpr const char* kLoop = " %x: f32[64, 64] = alloc  %y: f32[64, 64] = alloc  loop @0  poll %x exit(1) ";
constexpr const char* kNextTurn = " unless %c jump @1  jump @0  label @1  return %x ";

TEST(RestorePointsTest, StartServesUntilAnInputIsWritten) {
  EXPECT_EQ(PointOfProduct(absl::StrCat(kProduct, "return %p")), "start");
  EXPECT_EQ(PointOfProduct(absl::StrCat(kWriteInput, kProduct, "return %p")), "none");
}

TEST(RestorePointsTest, WriteOnOnePathCounts) {
  EXPECT_EQ(PointOfProduct(absl::StrCat("unless %c jump @7", kWriteInput, kProduct, "return %p")), "none");
}

TEST(RestorePointsTest, WriteInAnEarlierTurnCountsUnlessAPollFollowsIt) {
  const std::string turn = absl::StrCat(kProduct, "store %y, %p at(64*i0 + i1)  swap %x, %y", kWriteInput, kNextTurn);
  EXPECT_EQ(PointOfProduct(kLoop + turn), "poll");
  EXPECT_EQ(PointOfProduct("%x: f32[64, 64] = alloc  %y: f32[64, 64] = alloc  loop @0" + turn), "none");
}

TEST(RestorePointsTest, PollDoesNotServeOnceWhatItKeepsIsOverwritten) {
  const char* clear = " %z: f32[] = constant 0  store %x, %z at(0)  label @7 ";
  EXPECT_EQ(PointOfProduct(absl::StrCat(kLoop, clear, kProduct, "store %x, %p at(64*i0 + i1)", kNextTurn)), "none");
}

}  // namespace
}  // namespace suture
