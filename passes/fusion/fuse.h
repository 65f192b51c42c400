// Decides which values get memory, and which loops compute them.
//
// A value is recomputed inside each of its users unless it has to be stored (a reduction, or what a later store would
// overwrite) or is worth storing (costly and used twice). Each stored value becomes a Task. Tasks then join Groups,
// where most of those stores disappear again, and each group becomes a kernel.
#pragma once

#include "ir/graph/graph.h"
#include "ir/schedule/schedule.h"
#include "passes/fusion/tiling.h"

namespace suture {

Schedule FuseLoops(const Graph& graph, const Tiling& tiling = {});

}  // namespace suture
