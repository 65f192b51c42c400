// Attaches elementwise work to the matrix product that feeds it: a bias, an activation, a residual, a batch norm.
#pragma once

#include "ir/schedule/schedule.h"

namespace suture {

// The kernel then runs on each block of the product as that is finished, while it is still in the cache.
bool AttachEpilogues(Schedule& schedule, SymbolValues hints);

}  // namespace suture
