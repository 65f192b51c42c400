// Joins a graph's operators on handles into *segments*, each of which runs as one call, and frees handles as they die.
//
//   call to(aten.mul, 0, 0)                     call to(segment, 0, 1)      This one has the first three.
//   call to(aten.sum, 0, 0)                     unless %2 jump @0
//   call %1 to(aten.item, 0, 1)        =>       call to(segment, 0, 0)
//   unless %2 jump @0
//   call to(aten.neg, 0, 0)
//
// So control flow and numbers stay in the region's own graph, and a backend of torch.compile gets the runs in between.
#pragma once

#include "frontend/reports/journal.h"
#include "frontend/tracer/tracer.h"

namespace suture {

bool HasHandles(const Graph& graph);

// `graph` is one of the region's. `fx_backend` may be null. The segments tell `record` how they run.
// Throws PythonError.
Graph JoinSegments(Graph graph, const TracedRegion& region, PyObject* fx_backend,
                   const std::shared_ptr<RegionRecord>& record);

}  // namespace suture
