// Cuts one executable into the stages of a pipeline. Here a stage is one of the pipeline, and the stages of the
// schedule are called by their positions.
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

// Divides the positions into at most `stages` runs, of which the longest is as short as can be, and returns the first
// position of each.
std::vector<int> BalancedCuts(absl::Span<const double> costs, int stages);

// Chooses the cuts by estimates at first, and then by measured times. The frames of a stream share one.
class StageBalancer {
 public:
  explicit StageBalancer(int stages) : stages_(stages) {}

  std::vector<int> CutsFor(const Executable& executable, SymbolValues symbols);
  void Learn(const Executable& executable, absl::Span<const double> seconds);
  // Returns how many kernels each stage has. The list is empty until something has been cut.
  std::vector<int> kernel_counts() const;

  // This counts the frames that ran as ordinary calls, which may have effects. A frame that overlapped one runs again.
  std::atomic<int64_t> ordinary_calls = 0;

 private:
  void Cut(const Executable& executable, absl::Span<const double> costs);

  const int stages_;
  mutable std::mutex mutex_;
  const Executable* executable_ = nullptr;  // It is only compared, since it may have been freed.
  std::vector<double> least_seconds_;
  int64_t runs_ = 0;
  std::vector<int> cuts_;
  std::vector<int> kernel_counts_;
};

// A FrameInFlight is one frame on its way through all stages. It starts inside the first.
class FrameInFlight {
 public:
  FrameInFlight(StageQueue& stage_queue, StageBalancer& balancer, int64_t frame, const void* thread);

  // Begin and End enclose a run of `executable`, whose host calls BeginScheduleStage.
  void Begin(const Executable& executable, SymbolValues symbols);
  void BeginScheduleStage(int position);
  void End();
  // Waits for all earlier frames, for work that must not overlap theirs.
  void AwaitEarlier();
  std::atomic<int64_t>& ordinary_calls() { return balancer_.ordinary_calls; }
  // Passes through the remaining stages to the last, by which time all earlier frames are done.
  void AdvanceToLast();
  // Goes on to the last stage, in which the caller puts the result in its place. Returns false if the stream
  // has been closed.
  bool EnterLast();
  // Leaves whichever stage it is in.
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
  int position_ = 0;
  double position_start_;
};

}  // namespace suture
