// Defines the cost model of the back-off: rough guesses, in nanoseconds, of what suture saves and loses against CPython
// and NumPy. Nothing else depends on them.
#pragma once

#include "frontend/tracer/tracer.h"

namespace suture {

// Returns the cost of trying a variant and running that many steps of its GuardProgram.
constexpr double LostToSteps(ptrdiff_t steps) { return 50 + 8 * static_cast<double>(steps); }
constexpr double LostToInterpreter(const CodeInstruction& instruction) {
  return instruction.opcode == Opcode::kApply ? 120 : 8;
}
inline constexpr double kLostToHandingBack = 60'000;
constexpr double LostToBoxing(int64_t items, bool both_ways) {
  return (both_ways ? 40 : 8) * static_cast<double>(items);
}
// A library call has to make ndarrays of its operands, and to copy its results.
constexpr double LostToLibraryCalls(double calls) { return 200 * calls; }
constexpr double SavedBySubroutines(double calls) { return 100 * calls; }
// NumPy is taken to need twice the time of a fused kernel.
constexpr double SavedByKernels(double cycles) { return 0.3 * cycles; }

constexpr double SavedByLoops(double steps) { return 30 * steps; }
constexpr double SavedByInstructions(int64_t count) { return 8 * static_cast<double>(count); }
inline double LostToSideExit(const SideExit& exit) {
  return 1000 + 150 * static_cast<double>(exit.kept.size() + exit.steps.size());
}

// Returns what one run of a region saves, apart from its kernels.
double SavedByRegion(const TracedRegion& region, const Graph& graph);

}  // namespace suture
