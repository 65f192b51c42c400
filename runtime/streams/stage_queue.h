// Moves the frames of a stream through the stages of a pipeline, and times them.
//
// Each stage takes one frame at a time, in order, and is at most `depth` frames ahead of what follows it. The frames
// themselves and the threads are the caller's: a thread may serve one stage, or take one frame through all of them.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"

namespace suture {

// In seconds for each frame, and leaving out the first if there are more, since that one compiles.
struct StageTimes {
  int64_t frames = 0;
  double own = 0;     // Without waiting for a core or a lock that other stages have.
  double cpu = 0;     // Of the stage's own thread.
  double locked = 0;  // Of that, with the lock that Sample asks about.
  double busy = 0;    // In all, and for all frames.
};

class StageQueue {
 public:
  StageQueue(int stages, int depth) : depth_(depth), stages_(stages + 1) {}

  int stage_count() const { return static_cast<int>(stages_.size()) - 1; }

  // Waits until `frame` may enter. False if it never will. `thread` is for Sample.
  bool Enter(int stage, int64_t frame, const void* thread);
  // Leaves what has happened since Enter out of the stage's times.
  void Restart(int stage, bool was_in_source);
  // On the thread that has entered, whether or not the work has succeeded.
  void Leave(int stage);
  // Waits until the frames before `frame` have left the last stage, or the stream has ended.
  void AwaitEarlier(int64_t frame);
  // There is no such frame, nor any later one. Those before it go on.
  void EndAt(int64_t frame);

  enum class Next : uint8_t { kReady, kEnded, kNotYet };
  // For the consumer, who calls Consume once it has taken the result.
  Next AwaitResult(std::chrono::milliseconds timeout);
  void Consume();

  // Until the stream is over, asks now and then whether the threads inside stages hold a lock that they all share.
  void Sample(absl::FunctionRef<bool(const void* thread)> holds_lock);

  struct Times {
    std::vector<StageTimes> stages;
    double source = 0;
    double elapsed = 0;
    double interval = 0;  // Between results, from the first on. Zero until there are two.
  };
  Times times() const;

 private:
  struct Sums {
    double wall = 0;
    double cpu = 0;
  };
  struct Stage {
    int64_t left = 0;  // How many frames have.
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
  std::vector<Stage> stages_;  // The last stands for the consumer.
  int64_t end_ = INT64_MAX;
  double source_seconds_ = 0;
  double start_ = 0;
  double first_result_ = 0;
  double last_result_ = 0;
};

}  // namespace suture
