// Runs the elementwise work on a matrix product's result as its epilogue, while each block is still in cache. Such
// work is a bias, an activation, a residual or a batch norm.
//
//   t = a @ b                               for each block of t:
//   for i, j: y[i, j] = max(t[i, j], 0) =>    t[block] = a[rows] @ b[columns]
//                                             y[block] = max(t[block], 0)
//
// The product moves down to the first stage that uses its result, which must be a kernel without reductions.
#pragma once

#include "ir/schedule/schedule.h"

namespace suture {

bool AttachEpilogues(Schedule& schedule, SymbolValues hints);

}  // namespace suture
