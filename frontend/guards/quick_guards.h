// A program's guards, without the reads of objects that are unchanged, or the guards on what those give.
//
// A summary has the steps that depend on one aspect of one object. The summaries of what they give lie below it, so a
// model is a tree. An unchanged object keeps those below it alive, and so a tree is checked by its stamps alone.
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

  // As GuardProgram::Run on the guards, except that of several that would fail it may give another.
  const ProgramStep* Run(Registers& registers);

 private:
  class Planner;
  struct Summary {
    Register subject;
    Aspect aspect;
    std::vector<const ProgramStep*> steps;
    size_t end = 0;  // Those below it follow it, up to here.
    size_t first_result = 0;
    size_t end_of_results = 0;  // Also of those below it.
  };

  bool AreDistinct(const ProgramStep& step, const Registers& registers) const;
  const ProgramStep* RunTree(size_t top, Registers& registers);
  const ProgramStep* Renew(size_t top, Registers& registers);

  const GuardProgram& program_;
  std::vector<const ProgramStep*> order_;  // Null stands for the next tree.
  std::vector<Summary> summaries_;
  std::vector<Stamp> stamps_;          // One is valid only if all those below it are.
  std::vector<PyObject*> latest_;      // By register, what each summary last gave. Borrowed.
  std::vector<Register> results_;      // These registers are used outside their tree.
  std::vector<Py_ssize_t> positions_;  // By register, where in its dict a value was last found.
  bool is_running_ = false;
};

}  // namespace suture
