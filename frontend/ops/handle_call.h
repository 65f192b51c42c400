// Runs a `call` node that works on *handles*: objects, such as tensors on a GPU, whose contents no graph touches.
//
// A handle lives in a register of the GuardProgram, so the node's own operands and results are only numbers. The tracer
// adds one node for each operator, and `dispatch/segments.h` joins them into the nodes that really run.
#pragma once

#include <string>
#include <vector>

#include "frontend/guards/guard_program.h"
#include "ir/graph/host.h"

namespace suture {

struct HandleCall {
  // Operators that run in order have this group. Any other number names those that may share an FX graph.
  static constexpr int kInOrder = 0;

  // An operator has its `Step` of `_torch/recording/steps.py` here. A segment has the function that runs its steps,
  // which takes the operands, the symbols and the numbers. A parallel copy, which a join makes, has null.
  Ref code;
  std::vector<Register> operands;
  // A copy gives each operand to the result at the same position, if the number at that position is true.
  std::vector<Register> results;
  std::vector<int> symbols;               // The guards give these their values.
  std::vector<std::string> number_names;  // The code calls the node's operands by these names.
  std::vector<Register> dead;             // These registers are cleared afterwards.
  int group = kInOrder;
  bool has_effect = false;  // The interpreter could not repeat it from the node's side exit, once it has been done.
  bool has_exit = true;
  bool switches_stream = false;
  bool starts_segment = false;  // Its errors need another side exit than those of the operator before it.
  // If it raises, the interpreter repeats it from the side exit. Otherwise its error is raised there as it is.
  bool repeats_on_error = true;
  bool must_repeat = false;  // Its error would otherwise lose writes, so it shares no FX graph with an effect.
};

// Returns false if the side exit must be taken. Throws PythonError for an error that must be raised there.
bool RunHandleCall(const HandleCall& call, absl::Span<const ArrayRef> operands, Registers& registers);

}  // namespace suture
