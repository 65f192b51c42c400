// Serves a running graph from Python: memory for outputs, library calls, and signals.
#pragma once

#include <chrono>
#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "frontend/dispatch/subroutine_table.h"
#include "frontend/guards/guard_program.h"
#include "frontend/ops/warning_filters.h"
#include "ir/graph/graph.h"
#include "ir/graph/host.h"

namespace suture {

class FrameInFlight;

class PythonHost : public Host {
 public:
  // `registers` is null if the graph runs outside a region, as a backward graph does.
  PythonHost(const Graph& graph, Registers* registers) : graph_(graph), registers_(registers), subroutines_(graph) {}

  // Lets other threads run until Finish, except during library calls. Otherwise that happens only once a loop has run
  // for a while, and lasts until the next such call.
  void ReleaseGil();
  void KeepGil() { keeps_gil_ = true; }
  // Lets a thread that waits for the kept GIL run between the turns of a loop, as CPython does.
  void TakeTurns() { takes_turns_ = true; }
  // Makes a poll take its exit when a signal or another thread is waiting. A loop whose writes to Python objects are
  // buffered needs this, or the handler or thread would see those objects stale.
  void PauseForOthers() { pauses_ = true; }
  // Lets a signal handler run during a long kernel, and end the run if it raises. A run that ends away from a restore
  // point is *torn*: its inputs may be partly written. `hides_writes` says that writes to objects are still buffered,
  // so the program's own handlers must wait.
  void AllowInterruption(bool may_be_torn, bool hides_writes);
  // Makes this host serve a repetition of the run that `first` has served. It ends at the same poll.
  void Follow(const PythonHost& first);
  // Sets the test of whether the graph's inputs are still valid after signal handlers and other threads have run.
  void set_is_still_valid(std::function<bool()> is_still_valid) { is_still_valid_ = std::move(is_still_valid); }
  // Makes the run wait at the cuts of a pipeline.
  void PaceBy(FrameInFlight& in_flight) { in_flight_ = &in_flight, is_paced_ = true; }
  // Undoes the random draws of a run that is to be repeated.
  void Undo() const;
  // Returns a Python callable that does the same, or null if there have been no such draws.
  const Ref& undo() const { return undo_; }
  // Takes the GIL back, and returns what subroutines have borrowed. It must be the first thing called after the run.
  void Finish();

  // Returns null unless this host allocated the output.
  Ref TakeOutput(size_t output) { return output < outputs_.size() ? std::move(outputs_[output]) : Ref(); }
  int exit() const { return exit_; }
  bool is_paused() const { return is_paused_; }
  bool was_interrupted() const { return was_interrupted_; }
  bool is_torn() const { return is_torn_; }
  bool has_run_handlers() const { return has_run_handlers_; }
  bool has_error() const { return static_cast<bool>(error_); }
  // Each is the number of a WarningSite, and the warning that its library call would have given.
  const std::set<std::pair<int, RuntimeWarning>>& library_warnings() const { return library_warnings_; }
  std::vector<Ref>& kept() { return kept_; }
  // Returns what a signal handler has raised, or the error that kept the exit from being taken.
  Ref TakeError() { return std::move(error_); }

  void* Allocate(int output, const ArrayRef& layout) override;
  bool Call(int callee, absl::Span<const ArrayRef> operands) override;
  const Subroutine* Subroutines() override { return subroutines_.entries(); }
  bool Poll() override;
  bool MayAbandon(bool has_restore_point) override;
  bool IsInterrupted() override;
  void BeginStage(int stage) override;
  void Exit(int exit, absl::Span<const ArrayRef> kept) override;

 private:
  bool TrySubroutine(int callee, absl::Span<const ArrayRef> operands);
  bool ShouldGoOn();
  bool RunSignalHandlers();
  // Runs `action` with the GIL. Returns false if it returns false or raises.
  bool WithGil(absl::FunctionRef<bool()> action);

  const Graph& graph_;
  Registers* registers_;
  SubroutineTable subroutines_;
  PyThreadState* thread_ = PyThreadState_Get();
  PyThreadState* released_ = nullptr;
  bool keeps_gil_ = false;
  bool takes_turns_ = false;
  bool released_by_poll_ = false;
  bool has_gil_for_draws_ = false;  // The run is one that goes without the GIL, but subroutines have needed it.
  bool pauses_ = false;
  bool is_paused_ = false;
  bool may_be_torn_ = false;
  bool hides_writes_ = false;
  bool has_drawn_ = false;  // A library call has had an effect since the last poll.
  bool is_torn_ = false;
  bool was_interrupted_ = false;
  bool has_run_handlers_ = false;
  int64_t polls_ = 0;
  int64_t last_poll_ = -1;  // The run has ended at this poll, or is to end there.
  bool is_repetition_ = false;
  std::set<std::pair<int, RuntimeWarning>> library_warnings_;
  std::function<bool()> is_still_valid_;
  std::chrono::steady_clock::time_point next_poll_;
  std::vector<Ref> outputs_;
  int exit_ = 0;
  std::vector<Ref> kept_;
  Ref counted_;  // This holds a library's result between the call that counts it and the one that fetches it.
  Ref error_;
  Ref undo_;
  FrameInFlight* in_flight_ = nullptr;
};

}  // namespace suture
