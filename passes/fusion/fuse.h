// Lowers a graph to a schedule of kernels, deciding which values get memory and which loops compute them.
//
//   %e = exp %x                        for i0 < m:
//   %s = sum %e axes(1)                  for i1 < n: row[i1] = exp(x[i0, i1]); s += row[i1]
//   %t = view %s at(i0)         =>       for i1 < n: y[i0, i1] = row[i1] / s
//   %y = div %e, %t
//
// A value is recomputed inside each of its users, unless it must be stored (it is a reduction, or a later store would
// overwrite what it reads) or is worth storing (it is costly and used twice). Each stored value becomes a Task. Tasks
// then merge into Groups, which eliminates most of those stores again, and each group becomes one kernel.
#pragma once

#include "ir/graph/graph.h"
#include "ir/schedule/schedule.h"
#include "passes/fusion/tiling.h"

namespace suture {

Schedule FuseLoops(const Graph& graph, const Tiling& tiling = {});

}  // namespace suture
