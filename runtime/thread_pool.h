// Runs parallel loops on suture's pool of worker threads.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runtime/thread_count.h"

namespace suture {

// Returns whether work of about this many cycles should go to ParallelFor. The threshold is low while workers are
// awake. A series of medium-sized jobs adds up until it is worth waking them.
bool IsWorthSharing(double cycles);

// Calls `body(begin, end)` on disjoint ranges that cover [0, count), each at least `grain` long except perhaps the
// last, and returns when all are done. The caller works too, and works alone if the pool is busy with another call.
// Floating-point errors on any thread set the caller's status, and an Interruption may leave ranges undone. `body` must
// not throw. This is safe to call from any thread, and in a child after `fork`.
void ParallelFor(int64_t count, int64_t grain, absl::FunctionRef<void(int64_t, int64_t)> body);

}  // namespace suture
