// Rough guesses, in nanoseconds, of what suture saves and loses against CPython and NumPy. They steer only the
// back-off.
#pragma once

#include "frontend/tracer/tracer.h"

namespace suture {

// For trying a variant, and running that many steps of its program.
constexpr double LostToSteps(ptrdiff_t steps) { return 50 + 8 * static_cast<double>(steps); }
constexpr double LostToInterpreter(const CodeInstruction& instruction) {
  return instruction.opcode == Opcode::kApply ? 120 : 8;
}
// For making ndarrays of the operands, and copying the results.
constexpr double LostToLibraryCalls(double calls) { return 200 * calls; }
// NumPy is taken to need twice the time of a fused kernel.
constexpr double SavedByKernels(double cycles) { return 0.3 * cycles; }

constexpr double SavedByLoops(double steps) { return 30 * steps; }

// By one run, apart from its kernels.
double SavedByRegion(const TracedRegion& region, const Graph& graph);

}  // namespace suture
