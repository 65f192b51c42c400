// Moves the wrap-around of a negative index off a loop's hot path, where it would lengthen every address computation.
//
//   j = i < 0 ? i + n : i                 j = i
//   unless 0 <= j < n: exit       =>      unless 0 <= i < n, which is rare:
//                                           j = i < 0 ? i + n : i
//                                           unless 0 <= j < n: exit
//
// This applies only to an index that is bounds-checked anyway, since a loop with no checks may still be vectorised. The
// index must also follow an induction variable, as `i - k` does, since the sign of loaded data may be hard to predict.
#pragma once

#include <llvm/IR/PassManager.h>

namespace suture {

// Returns whether it changed anything. If so, the caller must invalidate all analyses, and run jump threading to merge
// the two tests.
bool WrapIndicesOutOfLine(llvm::Function& function, llvm::FunctionAnalysisManager& analyses);

}  // namespace suture
