// Checks the rules that the passes on schedules, the code generator and the runtime rely on.
#pragma once

#include "absl/status/status.h"
#include "ir/schedule/schedule.h"

namespace suture {

// Checks that each kernel is well formed, that each step's operands suit it, that jumps have labels, that the steps of
// a stage can run together, and that no two buffers of one stage share memory. An error names the kernel or stage at
// fault.
absl::Status Verify(const Schedule& schedule);

}  // namespace suture
