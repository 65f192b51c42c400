// Serves a running graph from Python: memory for outputs, library calls, and signals.
#pragma once

#include <chrono>
#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "frontend/guards/guard_program.h"
#include "frontend/ops/warning_filters.h"
#include "ir/graph/graph.h"
#include "ir/graph/host.h"

namespace suture {

class FrameInFlight;

class PythonHost : public Host {
 public:
  // `registers` is null if the graph is called by itself.
  PythonHost(const Graph& graph, const Registers* registers) : graph_(graph), registers_(registers) {}

  // Lets other threads run until Finish, except during library calls. Otherwise that happens only once a loop has run
  // for a while, and lasts until the next such call.
  void ReleaseGil();
  void KeepGil() { keeps_gil_ = true; }
  // Lets a thread that waits for the kept GIL run between the turns of a loop, as CPython does.
  void TakeTurns() { takes_turns_ = true; }
  // This is for a loop whose writes to Python objects wait for its exit. Rather than let a signal handler or another
  // thread see those objects as they were, a poll takes its exit.
  void PauseForOthers() { pauses_ = true; }
  // Lets a signal handler run during a long kernel, and end the run if it raises. A run that ends away from a restore
  // point is *torn*: its inputs may be partly written. If it `hides_writes` to objects, the program's own handlers must
  // wait.
  void AllowInterruption(bool may_be_torn, bool hides_writes);
  // This is for a repetition of the run that `first` has served, which must end where that one has.
  void Follow(const PythonHost& first);
  // Says whether what the graph was started with still holds, after signal handlers and other threads have had a turn.
  void set_is_still_valid(std::function<bool()> is_still_valid) { is_still_valid_ = std::move(is_still_valid); }
  // Makes the run wait at the cuts of a pipeline.
  void PaceBy(FrameInFlight& in_flight) { in_flight_ = &in_flight, is_paced_ = true; }
  // For a run that is to be repeated: undoes its random draws.
  void Undo() const;
  // Calling it does the same. It is null if there have been no such draws.
  const Ref& undo() const { return undo_; }
  // Call after the run, before anything else.
  void Finish();

  // Null unless it was allocated here.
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
  // What a signal handler has raised, or why the exit could not be taken.
  Ref TakeError() { return std::move(error_); }

  void* Allocate(int output, const ArrayRef& layout) override;
  bool Call(int callee, absl::Span<const ArrayRef> operands) override;
  bool Poll() override;
  bool MayAbandon(bool has_restore_point) override;
  bool IsInterrupted() override;
  void BeginStage(int stage) override;
  void Exit(int exit, absl::Span<const ArrayRef> kept) override;

 private:
  bool ShouldGoOn();
  bool RunSignalHandlers();
  // False if `action` returns that or raises.
  bool WithGil(absl::FunctionRef<bool()> action);

  const Graph& graph_;
  const Registers* registers_;
  PyThreadState* thread_ = PyThreadState_Get();
  PyThreadState* released_ = nullptr;
  bool keeps_gil_ = false;
  bool takes_turns_ = false;
  bool released_by_poll_ = false;
  bool pauses_ = false;
  bool is_paused_ = false;
  bool may_be_torn_ = false;
  bool hides_writes_ = false;
  bool has_drawn_ = false;  // A library call has had an effect since the last poll.
  bool is_torn_ = false;
  bool was_interrupted_ = false;
  bool has_run_handlers_ = false;
  int64_t polls_ = 0;
  int64_t last_poll_ = -1;  // The run has ended at this one, or is to end there.
  bool is_repetition_ = false;
  std::set<std::pair<int, RuntimeWarning>> library_warnings_;
  std::function<bool()> is_still_valid_;
  std::chrono::steady_clock::time_point next_poll_;
  std::vector<Ref> outputs_;
  int exit_ = 0;
  std::vector<Ref> kept_;
  Ref counted_;  // A library's result, between the call that counts it and the one that fetches it.
  Ref error_;
  Ref undo_;
  FrameInFlight* in_flight_ = nullptr;
};

}  // namespace suture
