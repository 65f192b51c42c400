// Moves the frames of a stream through the stages of a pipeline, and times them.
//
// A frame is one item of the stream. Each stage takes one frame at a time, in order, and is at most `depth` frames
// ahead of what follows it. The caller owns the frames and the threads: a thread may serve one stage, or take one frame
// through all of them.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"

namespace suture {

// Times are in seconds per frame. The first frame is left out if there are more, since it includes compilation.
struct StageTimes {
  int64_t frames = 0;
  double own = 0;     // This leaves out waiting for a core or a lock that other stages hold.
  double cpu = 0;     // This is the CPU time of the stage's own thread.
  double locked = 0;  // This is the part of `cpu` spent holding the lock that Sample asks about.
  double busy = 0;    // Unlike the others, this is the total wall time of all frames.
};

class StageQueue {
 public:
  StageQueue(int stages, int depth) : depth_(depth), stages_(stages + 1) {}

  int stage_count() const { return static_cast<int>(stages_.size()) - 1; }

  // Waits until `frame` may enter the stage. Returns false if it never will. `thread` is passed to Sample's callback.
  bool Enter(int stage, int64_t frame, const void* thread);
  // Restarts the stage's clock, so that the time since Enter is not charged to it. If `was_in_source`, that time is
  // charged to the source of the frames.
  void Restart(int stage, bool was_in_source);
  // The thread that entered the stage must call this, whether or not its work succeeded.
  void Leave(int stage);
  // Waits until the frames before `frame` have left the last stage, or the stream has ended.
  void AwaitEarlier(int64_t frame);
  // Ends the stream just before `frame`. Earlier frames still go through.
  void EndAt(int64_t frame);

  enum class Next : uint8_t { kReady, kEnded, kNotYet };
  // The consumer waits here for the next result, and calls Consume once it has taken it.
  Next AwaitResult(std::chrono::milliseconds timeout);
  void Consume();

  // Until the stream is over, samples whether each thread inside a stage holds a shared lock, such as the GIL.
  void Sample(absl::FunctionRef<bool(const void* thread)> holds_lock);

  struct Times {
    std::vector<StageTimes> stages;
    double source = 0;
    double elapsed = 0;
    double interval = 0;  // This is the mean time between results. It is zero until there are two.
  };
  Times times() const;

 private:
  struct Sums {
    double wall = 0;
    double cpu = 0;
  };
  struct Stage {
    int64_t left = 0;  // This many frames have left the stage.
    const void* thread = nullptr;
    Sums entered;
    Sums first;
    Sums later;
    double least_off_cpu = 0;
    int64_t samples = 0;
    int64_t locked_samples = 0;
    std::condition_variable changed;
  };

  bool is_over() const { return stages_.back().left >= end_; }
  void Notify(int stage);
  static StageTimes TimesOf(const Stage& stage);

  const int depth_;
  mutable std::mutex mutex_;
  std::condition_variable ended_;
  std::vector<Stage> stages_;  // The last entry stands for the consumer.
  int64_t end_ = INT64_MAX;
  double source_seconds_ = 0;
  double start_ = 0;
  double first_result_ = 0;
  double last_result_ = 0;
};

}  // namespace suture
