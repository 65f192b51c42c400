// Runs a program's guards incrementally. It skips the reads of objects that are unchanged since the last call, and the
// guards on the results of those reads.
//
// A *summary* holds the steps that depend on one aspect of one object (see stamps.h). The summaries of the objects that
// those steps read are its children, so the modules of a model form a tree. An unchanged object keeps its children
// alive, and so a tree is checked by its stamps alone.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "frontend/guards/guard_program.h"
#include "frontend/guards/stamps.h"

namespace suture {

class QuickGuards {
 public:
  // Of the registers that the guards fill, only those in `used_later` are sure to be set.
  QuickGuards(const GuardProgram& program, absl::Span<const Register> used_later);

  // Acts as GuardProgram::Run does on the guards, except that if several would fail it may return a different one.
  const ProgramStep* Run(Registers& registers);

 private:
  class Planner;
  struct Summary {
    Register subject;
    Aspect aspect;
    std::vector<const ProgramStep*> steps;
    size_t end = 0;  // Summaries are in preorder, and this one's descendants end here.
    size_t first_result = 0;
    size_t end_of_results = 0;  // This range of `results_` includes those of the descendants.
  };

  bool AreDistinct(const ProgramStep& step, const Registers& registers) const;
  const ProgramStep* RunTree(size_t top, Registers& registers);
  const ProgramStep* Renew(size_t top, Registers& registers);

  const GuardProgram& program_;
  std::vector<const ProgramStep*> order_;  // A null entry stands for the next tree.
  std::vector<Summary> summaries_;
  std::vector<Stamp> stamps_;          // A stamp is valid only if those of all its descendants are.
  std::vector<PyObject*> latest_;      // This borrows the value that each register last had.
  std::vector<Register> results_;      // These registers are used outside their tree.
  std::vector<Py_ssize_t> positions_;  // This has, for each register, where in its dict the value was last found.
  bool is_running_ = false;
};

}  // namespace suture
