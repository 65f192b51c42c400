// A program's guards, with the reads of each dict and the guards on what they give replaced by one comparison while
// that dict is unchanged. Most guards of a model are of this kind.
#pragma once

#include <utility>
#include <vector>

#include "frontend/guards/dict_stamps.h"
#include "frontend/guards/program.h"

namespace suture {

class QuickGuards {
 public:
  explicit QuickGuards(const Program& program);

  // As Program::Run on the guards, except that of several that would fail it may give another.
  const ProgramStep* Run(Registers& registers);

 private:
  struct Summary {
    Register dict;
    std::vector<const ProgramStep*> steps;
    DictStamp stamp;
    std::vector<std::pair<Register, PyObject*>> results;  // The dict keeps them alive.
  };

  const ProgramStep* Renew(Summary& summary, Registers& registers) const;

  const Program& program_;
  std::vector<const ProgramStep*> order_;  // Null stands for the next summary.
  std::vector<Summary> summaries_;
};

}  // namespace suture
