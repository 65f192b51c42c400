// Runs two large kernels as a wavefront, so that the data between them stays in cache. They cannot fuse, because one
// needs a neighbourhood of what the other touches, as the two sweeps of an in-place stencil do.
//
//   for y: t[y] = a[y-1] + a[y+1]          for y: t[y % 3] = a[y-1] + a[y+1]
//   for y: a[y] = t[y]               =>           a[y-1]   = t[(y-1) % 3]
//
// Both are cut into slabs along their first axis. The lag is the largest distance, in slabs, between two accesses that
// depend on each other. A temporary that only passes slabs from the first to the second becomes a rolling window.
#pragma once

#include "ir/schedule/schedule.h"

namespace suture {

bool FormWavefronts(Schedule& schedule, SymbolValues hints);

}  // namespace suture
