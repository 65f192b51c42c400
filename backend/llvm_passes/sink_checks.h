// Moves the branches of overflow checks out of loops, so that the loops can be vectorised.
//
//   for i:                                  for i:
//     if s + a[i] overflows: flag = 1   =>    s += a[i]; bits |= |a[i]|
//     s += a[i]                             if |s at the start| + trip count * bits might overflow:
//                                             run the loop on the left again, without its stores
//
// Such a bound is used for a running total, whose intermediate values a vector loop never computes, and for a 64-bit
// product, which has no vector overflow test. Other checks are computed exactly, and reduced with `or`.
#pragma once

#include <llvm/IR/PassManager.h>

namespace suture {

// Loops must have been rotated. Invalidates all analyses, and returns whether it has left allocas to be promoted.
bool SinkOverflowChecks(llvm::Function& function, llvm::FunctionAnalysisManager& analyses);

}  // namespace suture
