// Makes the choices that change how fast a kernel runs and compiles, but not what it computes beyond the order of a
// reduction.
#pragma once

#include <vector>

#include "backend/target.h"
#include "ir/schedule/loop_nest.h"
#include "ir/schedule/schedule.h"

namespace suture {

// The counts are powers of two.
struct LaneCounts {
  int narrow;  // These lanes fit in one register.
  int wide;    // One turn of the main loop takes these.
  // If this is set, whole narrow steps have a loop of their own, rather than share the masked one of a symbolic length.
  bool avoids_masks = false;
};

LaneCounts ChooseLanes(const LoopNest& nest, const Target& target);

// Returns how many steps down a column of one vector should be combined before they join its totals.
int StepsToCombine(const LoopNest& nest, const LoopNest::InstructionBlock& block);

// Returns for each stage whether it is a kernel that the driver should run itself, since calling it would cost too
// much.
std::vector<bool> ChooseInlinedStages(const Schedule& schedule, SymbolValues hints, const Target& target);
// The work of such a kernel is a product of sizes, and may be vast though the hints are small. So it is also compiled
// by itself, for the runtime to share out and to interrupt.
bool MayOutgrowInlining(const LoopNest& nest);

// This is a vector that will soon be accessed. It may lie outside its array.
struct Prefetch {
  int memory;
  DType dtype;
  Affine index;
};

// Returns what each step of `block` should fetch, where the processor would not foresee it.
std::vector<Prefetch> PrefetchesFor(const LoopNest& nest, const LoopNest::InstructionBlock& block);

}  // namespace suture
