// Moves the branches of overflow checks out of loops, so that those can be vectorised.
//
//   for i:                                  for i:
//     if s + a[i] overflows: flag = 1   =>    s += a[i]; bits |= |a[i]|
//     s += a[i]                             if |s at the start| + turns * bits might overflow:
//                                             run the loop on the left again, without its stores
//
// That is for a running total, whose every value no vector holds, and for a product of 64 bits, which has no vector
// test. Any other check is computed exactly, and its outcomes are gathered with `or`.
#pragma once

#include <llvm/IR/PassManager.h>

namespace suture {

// Loops must have been rotated. It leaves no analysis valid, and says whether it has left allocas to be promoted.
bool SinkOverflowChecks(llvm::Function& function, llvm::FunctionAnalysisManager& analyses);

}  // namespace suture
