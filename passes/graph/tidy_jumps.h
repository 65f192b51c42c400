#pragma once

#include "ir/graph/graph.h"

namespace suture {

// Shortens chains of jumps, and removes dead nodes, blocks that cannot run, loops that do nothing, and labels that
// only split a block.
bool TidyJumps(Graph& graph);

}  // namespace suture
