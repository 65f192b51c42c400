// Takes the wrapping of a negative index off a loop's usual path, where it lengthens every address.
//
//   j = i < 0 ? i + n : i                 j = i
//   unless 0 <= j < n: exit       =>      unless 0 <= i < n, which is rare:
//                                           j = i < 0 ? i + n : i
//                                           unless 0 <= j < n: exit
//
// That is only for an index that is checked anyway, since a loop with no checks may still be vectorised. It must also
// move with a loop's counter, as `i - k` does, since the sign of one that is mere data may be too hard to predict.
#pragma once

#include <llvm/IR/PassManager.h>

namespace suture {

// Says whether it has changed anything. No analysis is then valid, and jump threading has yet to join the two tests.
bool WrapIndicesOutOfLine(llvm::Function& function, llvm::FunctionAnalysisManager& analyses);

}  // namespace suture
