#include "runtime/streams/scheduler.h"

#include <atomic>
#include <random>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace suture {
namespace {

constexpr Scheduler::Ticket kNone = Scheduler::kNone;

TEST(SchedulerTest, ATaskWaitsForItsNeedsAndItsPredecessor) {
  Scheduler scheduler(8, std::chrono::milliseconds(0));
  scheduler.AddEvent(0);
  scheduler.Add(1, {0}, kNone);
  scheduler.Add(2, {}, 1);
  EXPECT_EQ(scheduler.ClaimWorkers(), 0);
  scheduler.Finish(0);
  EXPECT_EQ(scheduler.ClaimWorkers(), 1);
  for (const Scheduler::Ticket ticket : {1, 2}) {
    EXPECT_EQ(scheduler.Take(), ticket);
    scheduler.Finish(ticket);
  }
  EXPECT_EQ(scheduler.Take(), std::nullopt);
}

TEST(SchedulerTest, ACancelledTaskFreesItsDependentsButKeepsItsPlace) {
  Scheduler scheduler(8, std::chrono::milliseconds(0));
  scheduler.Add(0, {}, kNone);
  scheduler.Add(1, {}, 0);
  scheduler.Add(2, {}, 1);
  scheduler.Add(3, {1}, kNone);
  EXPECT_EQ(scheduler.Take(), 0);
  scheduler.Cancel(1);
  EXPECT_EQ(scheduler.Take(), 3);
  EXPECT_EQ(scheduler.Take(), std::nullopt);
  scheduler.Finish(0);
  EXPECT_EQ(scheduler.Take(), 2);
}

TEST(SchedulerTest, OnlyWhatIsAwaitedRunsBeyondTheLimit) {
  Scheduler scheduler(1, std::chrono::milliseconds(0));
  for (const Scheduler::Ticket ticket : {0, 1, 2}) scheduler.Add(ticket, {}, kNone);
  scheduler.Add(3, {2}, kNone);
  EXPECT_EQ(scheduler.ClaimWorkers(), 1);
  EXPECT_EQ(scheduler.Take(), 0);
  EXPECT_EQ(scheduler.ClaimWorkers(), 0);
  scheduler.Urge(3);
  EXPECT_EQ(scheduler.ClaimWorkers(), 1);
  EXPECT_EQ(scheduler.Take(), 2);
}

TEST(SchedulerTest, WorkersRunARandomGraphInAnAllowedOrder) {
  constexpr int kTasks = 3000;
  Scheduler scheduler(4, std::chrono::milliseconds(20));
  std::mt19937 random(0);
  std::vector<int64_t> needs(kTasks);
  for (int i = 1; i < kTasks; ++i) needs[i] = static_cast<int64_t>(random() % i);
  std::vector<int> depth(kTasks);  // Unguarded, so that a sanitizer sees a missing order.
  std::atomic<int> done = 0;
  std::vector<std::jthread> workers;
  for (int i = 0; i < 4; ++i) {
    workers.emplace_back([&] {
      while (done < kTasks) {
        const std::optional<Scheduler::Ticket> ticket = scheduler.Take();
        if (!ticket) continue;
        depth[*ticket] = *ticket == 0 ? 1 : depth[needs[*ticket]] + 1;
        scheduler.Finish(*ticket);
        ++done;
      }
    });
  }
  scheduler.Add(0, {}, kNone);
  for (int i = 1; i < kTasks; ++i) {
    scheduler.Add(i, {needs[i]}, i % 3 == 0 ? i - 3 : kNone);
    if (i % 7 == 0) scheduler.Urge(i);
  }
  workers.clear();
  for (int i = 1; i < kTasks; ++i) ASSERT_EQ(depth[i], depth[needs[i]] + 1);
}

}  // namespace
}  // namespace suture
