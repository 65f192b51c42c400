// How a region hands over what it has computed.
#pragma once

#include <vector>

#include "frontend/guards/guard_program.h"
#include "frontend/interpreter/frame.h"

namespace suture {

// Makes a generator that goes on in suture from a frame. The operands are `context`, the address of the Code, the
// position, the function and the slots.
struct GeneratorMaker {
  Native native;
  PyObject* context;
};

// An array that the graph gives to an exit.
struct ExitArray {
  Register target;
  ArrayPattern pattern;
  int symbol = -1;  // If its one element is the value of this symbol.
};

// What the interpreter goes on from when a check fails.
struct SideExit {
  std::vector<ExitArray> kept;
  std::vector<ProgramStep> steps;
  std::vector<Frame<Register>> frames;
};

// The number of the exit of a `poll` that the region cannot be resumed from.
inline constexpr int kNoExit = -1;

}  // namespace suture
