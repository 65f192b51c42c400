#include "runtime/streams/frame_in_flight.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/streams/timeline.h"

namespace suture {
namespace {

constexpr int kBisections = 40;

std::vector<int> CutsWithin(absl::Span<const double> costs, double limit) {
  std::vector<int> cuts = {0};
  double load = 0;
  for (int at = 0; at < std::ssize(costs); ++at) {
    if (load > 0 && costs[at] > 0 && load + costs[at] > limit) {
      cuts.push_back(at);
      load = 0;
    }
    load += costs[at];
  }
  return cuts;
}

}  // namespace

std::vector<int> BalancedCuts(absl::Span<const double> costs, int stages) {
  double low = 0;
  double high = 2 * std::accumulate(costs.begin(), costs.end(), 0.0);
  for (int i = 0; i < kBisections; ++i) {
    const double middle = (low + high) / 2;
    (std::ssize(CutsWithin(costs, middle)) <= stages ? high : low) = middle;
  }
  return CutsWithin(costs, high);
}

void StageBalancer::Cut(const Executable& executable, absl::Span<const double> costs) {
  const Schedule& schedule = executable.schedule();
  // A pipeline is cut only before native work, so the cost of anything else goes to the work before it.
  std::vector<double> by_start(costs.size());
  for (size_t at = 0, start = SIZE_MAX; at < costs.size(); ++at) {
    if (schedule.stages[at].is_native_work()) start = start == SIZE_MAX ? 0 : at;
    by_start[start == SIZE_MAX ? 0 : start] += costs[at];
  }
  cuts_ = BalancedCuts(by_start, stages_);
  kernel_counts_.assign(cuts_.size(), 0);
  for (int at = 0; at < std::ssize(costs); ++at) {
    if (schedule.stages[at].is_native_work())
      kernel_counts_[std::ranges::upper_bound(cuts_, at) - cuts_.begin() - 1] += StepCount(schedule.stages[at]);
  }
}

std::vector<int> StageBalancer::CutsFor(const Executable& executable, SymbolValues symbols) {
  const std::lock_guard lock(mutex_);
  const size_t count = executable.schedule().stages.size();
  if (executable_ != &executable || least_seconds_.size() != count) {
    executable_ = &executable;
    least_seconds_.assign(count, 0);
    runs_ = 0;
    std::vector<double> cycles;
    while (cycles.size() < count) cycles.push_back(executable.CyclesOf(cycles.size(), symbols));
    Cut(executable, cycles);
  }
  return cuts_;
}

void StageBalancer::Learn(const Executable& executable, absl::Span<const double> seconds) {
  const std::lock_guard lock(mutex_);
  if (executable_ != &executable || least_seconds_.size() != seconds.size()) return;
  for (size_t at = 0; at < seconds.size(); ++at)
    least_seconds_[at] = runs_ == 0 ? seconds[at] : std::min(least_seconds_[at], seconds[at]);
  if (std::has_single_bit(static_cast<uint64_t>(++runs_))) Cut(executable, least_seconds_);
}

std::vector<int> StageBalancer::kernel_counts() const {
  const std::lock_guard lock(mutex_);
  return kernel_counts_;
}

FrameInFlight::FrameInFlight(StageQueue& stage_queue, StageBalancer& balancer, int64_t frame, const void* thread)
    : stage_queue_(stage_queue),
      balancer_(balancer),
      frame_(frame),
      thread_(thread),
      stage_start_(Seconds()),
      position_start_(stage_start_) {}

void FrameInFlight::Begin(const Executable& executable, SymbolValues symbols) {
  executable_ = &executable;
  cuts_ = balancer_.CutsFor(executable, symbols);
  seconds_.assign(executable.schedule().stages.size(), 0);
}

// The first position is charged with the guards. In a loop a position may come again, but a pipeline stage does not.
void FrameInFlight::BeginScheduleStage(int position) {
  seconds_[position_] += Seconds() - position_start_;
  while (is_inside_ && stage_ + 1 < std::ssize(cuts_) && position >= cuts_[stage_ + 1]) Advance();
  position_ = position;
  position_start_ = Seconds();
}

void FrameInFlight::End() {
  if (seconds_.empty()) return;
  seconds_[position_] += Seconds() - position_start_;
  balancer_.Learn(*executable_, seconds_);
}

void FrameInFlight::AwaitEarlier() {
  stage_queue_.AwaitEarlier(frame_);
  if (is_inside_) stage_queue_.Restart(stage_, false);
  stage_start_ = Seconds();
}

void FrameInFlight::NoteStage() const {
  if (Timeline::is_recording() && (stage_ == 0 || stage_ < std::ssize(cuts_)))
    Timeline::Add("stage", absl::StrCat("stage ", stage_), stage_start_);
}

void FrameInFlight::Advance() {
  NoteStage();
  stage_queue_.Leave(stage_);
  is_inside_ = stage_queue_.Enter(++stage_, frame_, thread_);
  stage_start_ = Seconds();
}

void FrameInFlight::Leave() {
  if (std::exchange(is_inside_, false)) stage_queue_.Leave(stage_);
}

void FrameInFlight::AdvanceToLast() {
  while (is_inside_ && stage_ + 1 < stage_queue_.stage_count()) Advance();
}

bool FrameInFlight::EnterLast() {
  AdvanceToLast();
  if (is_inside_) NoteStage();
  return is_inside_;
}

}  // namespace suture
