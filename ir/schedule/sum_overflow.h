// Finds the sums in which a partial sum could overflow although the whole does not, as in 1e308 + 1e308 - 1e308.
//
// A kernel adds the terms of such a sum again, scaled down, if its result is not finite. When the sum is split among
// threads, the exact sum of one chunk may itself be too large. So each partial result has a *spare*, which holds the
// scaled-down sum wherever the partial result is not finite. In the buffer, it lies halfway to the next chunk's result:
//
//   each chunk:   store p1[2*i0], %sum with spare
//   their total:  %term: f64 = load p0[2*i0] with spare
//
// Finite sums never touch their spares.
#pragma once

#include "absl/types/span.h"
#include "ir/schedule/loop_nest.h"

namespace suture {

bool MayOverflowMidway(absl::Span<const Instruction> instructions, int id);

}  // namespace suture
