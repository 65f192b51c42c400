#pragma once

namespace llvm {
class Function;
class TargetMachine;
}  // namespace llvm

namespace suture {

// The part of LLVM's -O2 that pays for scalar loops. Like all of it, it keeps every floating-point result.
void OptimizeDriver(llvm::Function& driver, llvm::TargetMachine& machine);

}  // namespace suture
