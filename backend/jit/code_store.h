// Finds the machine code of routines. It looks in this process first, then on disk, and compiles what is still missing.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "backend/jit/disk_cache.h"
#include "backend/jit/jit.h"

namespace suture {

// Returns the code of each routine, in order. `disk` may be null. It is safe to call from any thread.
absl::StatusOr<std::vector<MachineCode>> CodeFor(absl::Span<const Routine> routines, const Target& target,
                                                 const DiskCache* disk);

}  // namespace suture
