// Lets elementwise work read the sources of a concatenation, a padding or a roll, rather than a copy of them.
#pragma once

#include "ir/graph/graph.h"

namespace suture {

// Where large elementwise work reads an alloc that was filled in a few boxes, it is cut at their seams. Each part then
// reads what was stored in its box, and the alloc is often left dead.
bool ForwardConcatenations(Graph& graph);

}  // namespace suture
