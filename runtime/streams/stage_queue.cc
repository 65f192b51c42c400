#include "runtime/streams/stage_queue.h"

#include <algorithm>
#include <ctime>

#include "runtime/streams/timeline.h"

namespace suture {
namespace {

// A short stream needs many samples early, and a long one must not pay for them.
constexpr std::chrono::microseconds kFirstSamplePause(200);
constexpr std::chrono::microseconds kLongestSamplePause(10'000);
constexpr std::chrono::microseconds kSamplePauseGrowth(10);

// A stage whose CPU time is below this share of its wall time is assumed to wait for something of its own, such as a
// device, and not for other stages.
constexpr double kMostCpuShareOfAWaiter = 0.1;

double ThreadCpuSeconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

}  // namespace

bool StageQueue::Enter(int stage, int64_t frame, const void* thread) {
  std::unique_lock lock(mutex_);
  Stage& own = stages_[stage];
  own.changed.wait(lock, [&] {
    return frame >= end_ || (own.left == frame && (stage == 0 || stages_[stage - 1].left > frame) &&
                             frame - stages_[stage + 1].left < depth_);
  });
  if (frame >= end_) return false;
  own.thread = thread;
  own.entered = {Seconds(), ThreadCpuSeconds()};
  if (start_ == 0) start_ = own.entered.wall;
  return true;
}

void StageQueue::Restart(int stage, bool was_in_source) {
  const Sums now{Seconds(), ThreadCpuSeconds()};
  const std::lock_guard lock(mutex_);
  if (was_in_source) source_seconds_ += now.wall - stages_[stage].entered.wall;
  stages_[stage].entered = now;
}

void StageQueue::Leave(int stage) {
  const Sums now{Seconds(), ThreadCpuSeconds()};
  const std::lock_guard lock(mutex_);
  Stage& own = stages_[stage];
  own.thread = nullptr;
  if (own.left >= end_) return;
  const Sums spent{now.wall - own.entered.wall, now.cpu - own.entered.cpu};
  Sums& total = own.left == 0 ? own.first : own.later;
  total = {total.wall + spent.wall, total.cpu + spent.cpu};
  const double off_cpu = std::max(spent.wall - spent.cpu, 0.0);
  own.least_off_cpu = own.left == 0 ? off_cpu : std::min(own.least_off_cpu, off_cpu);
  if (stage == stage_count() - 1) {
    if (own.left == 0) first_result_ = now.wall;
    last_result_ = now.wall;
    stages_[0].changed.notify_all();
  }
  ++own.left;
  Notify(stage);
}

void StageQueue::Notify(int stage) {
  for (int near = std::max(stage - 1, 0); near <= std::min(stage + 1, stage_count()); ++near)
    stages_[near].changed.notify_all();
  if (is_over()) ended_.notify_all();
}

void StageQueue::AwaitEarlier(int64_t frame) {
  std::unique_lock lock(mutex_);
  stages_[0].changed.wait(lock, [&] { return stages_[stage_count() - 1].left >= frame || frame >= end_; });
}

void StageQueue::EndAt(int64_t frame) {
  const std::lock_guard lock(mutex_);
  end_ = std::min(end_, frame);
  for (Stage& stage : stages_) stage.changed.notify_all();
  ended_.notify_all();
}

StageQueue::Next StageQueue::AwaitResult(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  Stage& consumer = stages_.back();
  const auto has_news = [&] { return is_over() || stages_[stage_count() - 1].left > consumer.left; };
  if (!consumer.changed.wait_for(lock, timeout, has_news)) return Next::kNotYet;
  return is_over() ? Next::kEnded : Next::kReady;
}

void StageQueue::Consume() {
  const std::lock_guard lock(mutex_);
  ++stages_.back().left;
  Notify(stage_count());
}

void StageQueue::Sample(absl::FunctionRef<bool(const void*)> holds_lock) {
  std::unique_lock lock(mutex_);
  for (auto pause = kFirstSamplePause; !ended_.wait_for(lock, pause, [&] { return is_over(); });
       pause = std::min(pause + kSamplePauseGrowth, kLongestSamplePause)) {
    for (Stage& stage : stages_) {
      if (stage.thread == nullptr || stage.left == 0) continue;
      ++stage.samples;
      stage.locked_samples += holds_lock(stage.thread) ? 1 : 0;
    }
  }
}

StageTimes StageQueue::TimesOf(const Stage& stage) {
  const Sums& sums = stage.left > 1 ? stage.later : stage.first;
  const auto count = static_cast<double>(std::max<int64_t>(stage.left - 1, 1));
  const double wall = sums.wall / count;
  const double cpu = std::min(sums.cpu / count, wall);
  const double locked_share =
      static_cast<double>(stage.locked_samples) / static_cast<double>(std::max<int64_t>(stage.samples, 1));
  return {.frames = stage.left,
          .own = cpu < kMostCpuShareOfAWaiter * wall ? wall : std::min(cpu + stage.least_off_cpu, wall),
          .cpu = cpu,
          .locked = std::min(locked_share * wall, cpu),
          .busy = stage.first.wall + stage.later.wall};
}

StageQueue::Times StageQueue::times() const {
  const std::lock_guard lock(mutex_);
  Times times;
  for (int stage = 0; stage < stage_count(); ++stage) times.stages.push_back(TimesOf(stages_[stage]));
  const int64_t results = times.stages.back().frames;
  times.source = source_seconds_ / static_cast<double>(std::max<int64_t>(stages_[0].left, 1));
  if (start_ != 0) times.elapsed = (is_over() && results > 0 ? last_result_ : Seconds()) - start_;
  if (results > 1) times.interval = (last_result_ - first_result_) / static_cast<double>(results - 1);
  return times;
}

}  // namespace suture
