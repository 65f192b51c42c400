// The threads that kernels run on.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runtime/thread_count.h"

namespace suture {

// Whether work of about this many cycles should go to ParallelFor. Little is worth sharing with workers that are awake,
// and a run of medium pieces is worth waking them for.
bool IsWorthSharing(double cycles);

// Calls `body(begin, end)` on disjoint ranges that cover [0, count), each at least `grain` long except perhaps the
// last, and returns when all are done. The caller works too, and works alone if the pool is busy with another call.
// Floating-point errors on any thread set the caller's status, and an Interruption may leave ranges undone.
// `body` must not throw. Safe to call from any thread, and in a child after `fork`.
void ParallelFor(int64_t count, int64_t grain, absl::FunctionRef<void(int64_t, int64_t)> body);

}  // namespace suture
