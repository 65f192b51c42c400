// Pairs large kernels that cannot fuse because one needs a neighbourhood of what the other touches, as two sweeps of a
// stencil do. The second then runs a few slabs behind the first, and finds that memory in the cache.
#pragma once

#include "ir/schedule/schedule.h"

namespace suture {

bool FormWavefronts(Schedule& schedule, SymbolValues hints);

}  // namespace suture
