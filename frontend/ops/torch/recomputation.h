// Lets a non-reentrant `checkpoint` stop its recomputation where it stops in eager: at the last saved tensor.
//
//   y = self.linear(x)        This is the last operator that saves a tensor. Under a checkpoint, a region ends here.
//   self.calls += 1           The recomputation does not get this far.
//
// `_torch/checkpoints.py` counts the operators that save, in regions and outside, and stops after the last.
#pragma once

#include <optional>

#include "frontend/tracer/state/trace.h"

namespace suture::torch {

// Notes that autograd would have saved a tensor in the call of PyTorch that has just been traced.
void NoteSave(Trace& trace);

// If the finished trace is under a checkpoint and has effects after its last save, returns the step before which it
// must end. The answer is guarded.
std::optional<int64_t> FindEndForCheckpoint(Trace& trace);

// Adds a last step to the exit, which tells a checkpoint what autograd would have done in the region.
void ReportToCheckpoint(Trace& trace);

}  // namespace suture::torch
