// Optimises the driver of a schedule, which is the only code that goes through LLVM's optimiser. It promotes scalars
// from buffers to registers, and vectorises simple loops.
//
//   for i:                                 s = *total
//     *total = *total + a[i]       =>      for i, a vector at a time: s += a[i]
//                                          *total = s
//
// Floating-point arithmetic is never reassociated, so a sum like this is vectorised only for integers.
#pragma once

namespace llvm {
class Function;
class TargetMachine;
}  // namespace llvm

namespace suture {

// Runs the passes of this folder, and those of LLVM's -O2 that pay off on scalar loops.
void OptimizeDriver(llvm::Function& driver, llvm::TargetMachine& machine);

}  // namespace suture
