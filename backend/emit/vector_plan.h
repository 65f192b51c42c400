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
  // If this is set, a remainder runs as unmasked narrow steps and then one masked step. Otherwise a remainder of
  // symbolic length is masked throughout.
  bool avoids_masks = false;
};

LaneCounts ChooseLanes(const LoopNest& nest, const Target& target);

// Returns the unroll factor of a reduction that is at most one register wide, so that each addition need not wait for
// the one before.
int StepsToCombine(const LoopNest& nest, const LoopNest::InstructionBlock& block);

// Returns for each stage whether it is a kernel that the driver should run itself, since calling it would cost too
// much.
std::vector<bool> ChooseInlinedStages(const Schedule& schedule, SymbolValues hints, const Target& target);
// Returns whether an inlined kernel's trip count is a product of symbols, which may be vast though the hints are small.
// Such a kernel is also compiled by itself, for the runtime to share out and to interrupt.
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
