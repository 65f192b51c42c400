#include "runtime/streams/stage_queue.h"

#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/streams/frame_in_flight.h"
#include "runtime/streams/timeline.h"

namespace suture {
namespace {

using ::testing::ElementsAre;

// The slots are unguarded, so that a sanitizer sees a buffer that is reused too early.
TEST(StageQueueTest, FramesPassThroughReusedBuffersInOrder) {
  constexpr int kStages = 3;
  constexpr int kDepth = 2;
  constexpr int kFrames = 2000;
  StageQueue stage_queue(kStages, kDepth);
  int64_t slots[kStages][kDepth] = {};
  std::vector<std::jthread> threads;
  threads.emplace_back([&] { stage_queue.Sample([](const void*) { return true; }); });
  const double started = Timeline::Start();
  for (int stage = 0; stage < kStages; ++stage) {
    threads.emplace_back([&, stage] {
      const auto name = [] { return std::string("work"); };
      for (int64_t frame = 0; stage_queue.Enter(stage, frame, &stage_queue); ++frame) {
        const TimelineSpan span("stage", name);
        if (frame == kFrames) stage_queue.EndAt(frame);
        slots[stage][frame % kDepth] = (stage == 0 ? frame : slots[stage - 1][frame % kDepth]) * 2;
        stage_queue.Leave(stage);
      }
    });
  }
  int64_t frame = 0;
  for (; stage_queue.AwaitResult(std::chrono::seconds(60)) == StageQueue::Next::kReady; ++frame) {
    EXPECT_EQ(slots[kStages - 1][frame % kDepth], frame * 8);
    stage_queue.Consume();
  }
  threads.clear();
  EXPECT_EQ(frame, kFrames);
  EXPECT_EQ(stage_queue.times().stages[0].frames, kFrames);
  EXPECT_EQ(Timeline::Stop(started).events.size(), kStages * kFrames + 1);
}

TEST(StageQueueTest, FramesTakeTurnsInEachStage) {
  Schedule schedule;
  schedule.stages.assign(4,
                         step::Product{.rows = 8, .columns = 8, .depth = 8, .left = {0}, .right = {0}, .result = {0}});
  const Executable executable(schedule, {}, {}, {}, 16);
  StageQueue stage_queue(2, 2);
  StageBalancer balancer(2);
  std::vector<int64_t> first_steps;
  std::vector<int64_t> results;
  stage_queue.EndAt(300);
  std::vector<std::jthread> threads;
  for (int first = 0; first < 2; ++first) {
    threads.emplace_back([&, first] {
      for (int64_t frame = first; stage_queue.Enter(0, frame, nullptr); frame += 2) {
        FrameInFlight in_flight(stage_queue, balancer, frame, nullptr);
        first_steps.push_back(frame);
        in_flight.Begin(executable, {});
        for (int step = 0; step < 4; ++step) in_flight.BeginScheduleStage(step);
        in_flight.End();
        if (in_flight.EnterLast()) results.push_back(frame);
        in_flight.Leave();
      }
    });
  }
  while (stage_queue.AwaitResult(std::chrono::seconds(60)) == StageQueue::Next::kReady) stage_queue.Consume();
  threads.clear();
  EXPECT_EQ(results.size(), 300);
  EXPECT_TRUE(std::ranges::is_sorted(results) && results == first_steps);
}

TEST(StageQueueTest, CutsMakeTheLongestStageAsShortAsCanBe) {
  EXPECT_THAT(BalancedCuts({1, 1, 1, 1, 4}, 2), ElementsAre(0, 4));
  EXPECT_THAT(BalancedCuts({3, 0, 2, 1, 3}, 3), ElementsAre(0, 2, 4));
  EXPECT_THAT(BalancedCuts({5}, 4), ElementsAre(0));
}

}  // namespace
}  // namespace suture
