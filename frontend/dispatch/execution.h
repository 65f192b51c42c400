// One call, or one resumption of a generator: regions, with the interpreter's steps between them.
#pragma once

#include "frontend/dispatch/code_cache.h"

namespace suture {

// The vectorcall of a compiled callable.
PyObject* CallCompiled(CodeCache& cache, PyObject* callee, PyObject* const* arguments, size_t flagged_count,
                       PyObject* keywords);

class Execution {
 public:
  Execution(CodeCache& cache, RealFrames frames);

  Interpreter& interpreter() { return interpreter_; }
  // Performs the step that a region has left to the interpreter.
  void StepAfter(const Ending& ending);
  // Runs until the outermost frame is left.
  Evaluator<Interpreter>::End Finish();
  double nanoseconds_saved() const { return nanoseconds_saved_; }

 private:
  void Step();
  void RunRegionOrStep();

  CodeCache& cache_;
  Interpreter interpreter_;
  Ref result_;
  bool is_strict_;
  bool adds_sites_ = true;  // Not after a site could not be used: the next instruction would fare no better.
  double nanoseconds_saved_ = 0;
};

}  // namespace suture
