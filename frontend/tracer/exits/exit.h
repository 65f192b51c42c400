// Describes how a region hands its results and frames back to the interpreter.
#pragma once

#include <vector>

#include "frontend/guards/guard_program.h"
#include "frontend/interpreter/frame.h"
#include "frontend/tracer/exits/saved_calls.h"

namespace suture {

// A GeneratorMaker is a function that materializes a suspended frame as a generator, which goes on running in suture.
// Its operands are `context`, the address of the Code, the position, the function and the slots.
struct GeneratorMaker {
  Native native;
  PyObject* context;
};

// An ExitArray is an array that the graph gives to an exit.
struct ExitArray {
  Register target;
  ArrayPattern pattern;
  int symbol = -1;  // If this is not -1, the array's one element is the value of this symbol.
};

// A SideExit holds the deoptimization data of a check: the arrays that it keeps, and the steps that rebuild the frames
// from them.
struct SideExit {
  enum class Cause : uint8_t {
    kFailure,   // A check has failed, or a poll has stopped the run.
    kBreak,     // The path leads to a break, which the next region will report.
    kUntraced,  // The path has a step that the loop could not hold, though the next region may.
  };
  std::vector<ExitArray> kept;
  std::vector<ProgramStep> steps;
  std::vector<Frame<Register>> frames;
  std::vector<SavedCalls> recursions;
  Cause cause = Cause::kFailure;
  // The frames are at these instructions at the last check that has this exit. Regions may start again beyond it.
  std::vector<int> last_check;
  Register instructions = kNoRegister;  // If there is one, it gets the number that native loops have run.
};

// A `poll` has this as its exit if the interpreter could not resume from it.
inline constexpr int kNoExit = -1;

}  // namespace suture
