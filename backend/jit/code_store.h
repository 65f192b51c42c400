// Finds the machine code of routines: in this process, else on disk, else by compiling them.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "backend/jit/disk_cache.h"
#include "backend/jit/jit.h"

namespace suture {

// One for each routine. `disk` may be null. Safe to call from any thread.
absl::StatusOr<std::vector<MachineCode>> CodeFor(absl::Span<const Routine> routines, const Target& target,
                                                 const DiskCache* disk);

}  // namespace suture
