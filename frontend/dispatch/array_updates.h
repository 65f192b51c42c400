// Finds the read-modify-write updates of ndarrays that the GIL makes atomic in the plain function.
//
// CPython keeps the GIL throughout `counts[key] += 1`, and so does NumPy for `total += row` if the arrays are small.
// Threads that share such an array rely on that, so a graph with such an update must keep the GIL too.
#pragma once

#include <vector>

#include "frontend/tracer/tracer.h"

namespace suture {

class ArrayUpdates {
 public:
  ArrayUpdates() = default;
  // `graph` must be the region's graph.
  ArrayUpdates(const TracedRegion& region, const Graph& graph);

  bool NeedGil(SymbolValues symbols) const;

 private:
  std::vector<SymInt> sizes_;  // Each counts the elements of a store that may replace what has just been read.
};

}  // namespace suture
