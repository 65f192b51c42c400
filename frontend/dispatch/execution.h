// Runs one call, or one resumption of a generator, by alternating between regions and steps of the interpreter.
#pragma once

#include "frontend/dispatch/code_cache.h"

namespace suture {

// Classifies a call for the back-off. Any argument may be null.
CodeCache::CallSize CallSizeOf(absl::Span<PyObject* const> arguments);

// This counts the thread's calls of compiled callables, apart from those that have turned out to do no array work.
inline thread_local uint64_t working_calls = 0;

// This is the vectorcall of a compiled callable.
PyObject* CallCompiled(CodeCache& cache, PyObject* callee, PyObject* const* arguments, size_t flagged_count,
                       PyObject* keywords);

// Makes the call for one frame of a pipeline. Only a region that changes nothing may overlap with other frames.
PyObject* CallInPipeline(CodeCache& cache, PyObject* callee, absl::Span<PyObject* const> arguments,
                         FrameInFlight& in_flight);

class Execution {
 public:
  Execution(CodeCache& cache, RealFrames frames);

  Interpreter& interpreter() { return interpreter_; }
  void OnlyInterpret() { uses_sites_ = false; }
  // Performs the step that a region has left to the interpreter.
  void StepAfter(const Variant& variant);
  // Goes on after a side exit. If the continuation has an error, that is raised in place of the next step.
  void StepAfterSideExit(Continuation& continuation);
  // Runs until the outermost frame is left.
  BytecodeEvaluator<Interpreter>::End Finish();
  double nanoseconds_saved() const { return nanoseconds_saved_; }

 private:
  void Step();
  bool IsPastFailedCheck();
  bool BeginTurn();
  void RunRegionOrStep();
  bool FinishUpdateFirst(Site& site, PyObject* const* roots);
  void ReportUnmetError();
  bool IsHeldToFullgraph() const;
  void Refuse(const Break& cause);
  void Unwind(Ref exception);

  CodeCache& cache_;
  Interpreter interpreter_;
  CallHistory history_;
  Ref result_;
  Ref error_after_return_;  // See Continuation.
  Ref refusal_;             // This is suture's own error. It unwinds the frames, but they cannot swallow it.
  bool forbids_breaks_;     // A break is refused before its region has run.
  const PyObject* handled_at_start_;
  // `fullgraph` allows breaks until the interpreter's count of errors reaches this, so that the program's own error is
  // not masked.
  int64_t errors_when_due_ = 0;
  // This holds the break to report if a step that should raise does not, and the count of errors before that step.
  std::optional<std::pair<Break, int64_t>> expected_error_;
  // This is false after a site could not be used, since the next instruction would fare no better.
  bool adds_sites_ = true;
  bool uses_sites_ = true;
  bool is_excused_ = false;        // An excused break leads to others, which are not the program's fault either.
  bool may_be_in_update_ = false;  // The latest break has been at a step that lets no other thread run.
  bool follows_failure_ = false;   // See Site.
  bool has_stepped_ = true;        // The interpreter has run since a side exit last went straight to a site.
  std::vector<int> last_check_;    // See SideExit.
  LoopLedgers loop_ledgers_;
  // The frames of a recursion that has been left are interpreted, since each depth would need sites of its own.
  size_t deepest_site_ = SIZE_MAX;
  int64_t divided_turns_ = 0;  // See Site.
  double nanoseconds_saved_ = 0;
};

}  // namespace suture
