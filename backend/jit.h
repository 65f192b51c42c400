// Compiles loop nests with LLVM and links them into the process with ORC. The caller serialises all calls.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "backend/target.h"
#include "ir/loop_nest.h"
#include "runtime/executable.h"

namespace suture {

using LoopNests = absl::Span<const LoopNest* const>;

// The code is freed with its last owner.
absl::StatusOr<std::vector<KernelCode>> CompileKernels(LoopNests nests, const Target& target);

absl::StatusOr<std::string> ListLlvmIr(LoopNests nests, const Target& target);
absl::StatusOr<std::string> ListAssembly(LoopNests nests, const Target& target);

}  // namespace suture
