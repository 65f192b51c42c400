// One call, or one resumption of a generator: regions, with the interpreter's steps between them.
#pragma once

#include "frontend/dispatch/code_cache.h"

namespace suture {

// Any of them may be null.
CodeCache::Load LoadOf(absl::Span<PyObject* const> arguments);

// This counts the thread's calls of compiled callables, apart from those that have turned out to do no array work.
inline thread_local uint64_t working_calls = 0;

// The vectorcall of a compiled callable.
PyObject* CallCompiled(CodeCache& cache, PyObject* callee, PyObject* const* arguments, size_t flagged_count,
                       PyObject* keywords);

// A call for one frame of a pipeline. Only a region that changes nothing overlaps the frames before and after it.
PyObject* CallInPipeline(CodeCache& cache, PyObject* callee, absl::Span<PyObject* const> arguments,
                         FrameInFlight& in_flight);

class Execution {
 public:
  Execution(CodeCache& cache, RealFrames frames);

  Interpreter& interpreter() { return interpreter_; }
  void OnlyInterpret() { uses_sites_ = false; }
  // Performs the step that a region has left to the interpreter.
  void StepAfter(const Variant& variant);
  // Its error, unless null, is raised in place of the next step.
  void StepAfterSideExit(Continuation& continuation);
  // Runs until the outermost frame is left.
  Evaluator<Interpreter>::End Finish();
  double nanoseconds_saved() const { return nanoseconds_saved_; }

 private:
  void Step();
  bool IsAtLoopToResume();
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
  Ref refusal_;             // suture's own error. It unwinds the frames, but they cannot swallow it.
  bool is_strict_;          // Whether a break is refused before its region has run.
  const PyObject* handled_at_start_;
  int64_t errors_when_due_ = 0;  // The interpreter's count of errors, once one that is expected has been raised.
  // A step that the tracer has expected to raise, and the count of errors before it. If none comes, it is a break.
  std::optional<std::pair<Break, int64_t>> expected_error_;
  bool adds_sites_ = true;  // Not after a site could not be used: the next instruction would fare no better.
  bool uses_sites_ = true;
  bool is_excused_ = false;        // An excused break leads to others, which are not the program's fault either.
  bool may_be_in_update_ = false;  // The latest break has been at a step that lets no other thread run.
  bool resumes_loops_ = false;     // A loop has been paused or cut off from its region, and may be native again.
  double nanoseconds_saved_ = 0;
};

}  // namespace suture
