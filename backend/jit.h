// Compiles kernels and drivers with LLVM and links them into the process with ORC. The caller serialises all calls.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

#include "backend/target.h"
#include "ir/loop_nest.h"
#include "runtime/executable.h"

namespace suture {

// What goes into one object file.
struct Functions {
  std::vector<const LoopNest*> kernels;
  const Schedule* driven = nullptr;  // If it needs a driver, which comes last.
  std::vector<bool> inlined_steps;

  size_t size() const { return kernels.size() + (driven != nullptr ? 1 : 0); }
};

// The code is freed with its last owner.
absl::StatusOr<std::vector<MachineCode>> CompileFunctions(const Functions& functions, const Target& target);

absl::StatusOr<std::string> ListLlvmIr(const Functions& functions, const Target& target);
absl::StatusOr<std::string> ListAssembly(const Functions& functions, const Target& target);

}  // namespace suture
