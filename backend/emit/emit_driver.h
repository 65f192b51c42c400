// Emits a schedule with control flow as one LLVM function.
//
// Symbols and small buffers are variables, and small kernels are emitted in place, so that the optimiser sees a scalar
// loop as it would see one written in C. Any other stage is a call back into the runtime.
#pragma once

#include <string>
#include <vector>

#include "backend/target.h"
#include "ir/schedule/schedule.h"

namespace llvm {
class Module;
}

namespace suture {

// Adds a function with the signature of DriverFunction. `inlined` is as ChooseInlinedStages gives it.
void EmitDriver(llvm::Module& module, const std::string& name, const Schedule& schedule,
                const std::vector<bool>& inlined, const Target& target);

}  // namespace suture
