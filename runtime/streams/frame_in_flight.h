// Cuts the steps of one executable into the stages of a pipeline.
//
// A thread takes a frame through the whole executable, and waits at each cut for the frame before to leave the next
// stage. So the code needs no change, the weights are shared, and each thread's scratch memory is one of the buffers
// that take turns.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/types/span.h"
#include "runtime/executable.h"
#include "runtime/streams/stage_queue.h"

namespace suture {

// The first step of each of at most `stages` runs of steps, the longest of which is as short as can be.
std::vector<int> BalancedCuts(absl::Span<const double> costs, int stages);

// Where to cut: by estimates at first, and then by what the steps are seen to take. Shared by the frames of a stream.
class StageBalancer {
 public:
  explicit StageBalancer(int stages) : stages_(stages) {}

  std::vector<int> CutsFor(const Executable& executable, SymbolValues symbols);
  void Learn(const Executable& executable, absl::Span<const double> seconds);
  // How many kernels each stage has, as last cut. Empty if nothing has been.
  std::vector<int> kernel_counts() const;

  // How many frames have taken an ordinary call, which may have changed what later frames had read.
  std::atomic<int64_t> ordinary_calls = 0;

 private:
  void Cut(const Executable& executable, absl::Span<const double> costs);

  const int stages_;
  mutable std::mutex mutex_;
  const Executable* executable_ = nullptr;  // Only to compare.
  std::vector<double> least_seconds_;
  int64_t runs_ = 0;
  std::vector<int> cuts_;
  std::vector<int> kernel_counts_;
};

// One frame on its way through all stages. It starts inside the first.
class FrameInFlight {
 public:
  FrameInFlight(StageQueue& stage_queue, StageBalancer& balancer, int64_t frame, const void* thread);

  // Around a run of `executable`, which calls Reach before each step.
  void Begin(const Executable& executable, SymbolValues symbols);
  void Reach(int step);
  void End();
  // For work that must not overlap that on other frames.
  void AwaitEarlier();
  std::atomic<int64_t>& ordinary_calls() { return balancer_.ordinary_calls; }
  // All earlier frames are then done.
  void AdvanceToLast();
  // Goes on to the last stage, in which the caller puts the result in its place. False if the stream
  // has been closed.
  bool EnterLast();
  // Whichever stage it is in.
  void Leave();

 private:
  void Advance();
  void NoteStage() const;

  StageQueue& stage_queue_;
  StageBalancer& balancer_;
  int64_t frame_;
  const void* thread_;
  int stage_ = 0;
  bool is_inside_ = true;
  double stage_start_;
  const Executable* executable_ = nullptr;
  std::vector<int> cuts_;
  std::vector<double> seconds_;
  int step_ = 0;
  double step_start_;
};

}  // namespace suture
