// Simplifies control flow, since nothing fuses across a label.
//
//   unless %c jump @0              unless %c jump @1
//   store %x, %y at(i0)            store %x, %y at(i0)
//   jump @1                        label @1
//   store %y, %x at(i0)     =>
//   label @0
//   jump @1
//   label @1
//
// It threads jumps, and removes dead nodes, unreachable blocks, loops without a visible effect, and labels that nothing
// jumps to.
#pragma once

#include "ir/graph/graph.h"

namespace suture {

// Returns whether the graph changed.
bool TidyJumps(Graph& graph);

}  // namespace suture
