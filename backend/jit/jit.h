// Compiles one function at a time with LLVM, and links object files into the process with ORC. Every function here is
// safe to call from any thread. An error inside LLVM comes back as a status.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "backend/target.h"
#include "ir/schedule/loop_nest.h"
#include "runtime/executable.h"

namespace suture {

// A routine is one function to compile: either a kernel, or the driver of a schedule with control flow.
struct Routine {
  const LoopNest* kernel = nullptr;
  const Schedule* driven = nullptr;
  std::vector<bool> inlined_stages;
};

// Returns text that serves as a cache key: routines with equal text have equal machine code.
absl::StatusOr<std::string> CacheKeyOf(const Routine& routine, const Target& target);
absl::StatusOr<std::string> CompileToObject(const Routine& routine, const Target& target);
// The code is freed with its last owner.
absl::StatusOr<MachineCode> LinkObject(std::string_view object);

absl::StatusOr<std::string> ListLlvmIr(absl::Span<const Routine> routines, const Target& target);
absl::StatusOr<std::string> ListAssembly(absl::Span<const Routine> routines, const Target& target);

}  // namespace suture
