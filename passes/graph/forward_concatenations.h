// Forwards the sources of a concatenation, a padding or a roll to its elementwise readers, to avoid the copy.
//
//   %a: f32[n] = alloc                     %y: f32[n] = alloc
//   store %a, %last at(0)                  %p = add %last, 1.0
//   store %a, %rest at(i0 + 1)      =>     store %y, %p at(0)
//   %rolled = load %a at(i0)               %q = add %rest, 1.0
//   %y = add %rolled, 1.0                  store %y, %q at(i0 + 1)
//
// All three appear as an alloc that is filled in a few boxes. Large elementwise work that reads such an alloc is split
// at the *seams*, which are the boundaries of those boxes. Each part then reads the value that was stored in its box,
// which often leaves the alloc dead.
#pragma once

#include "ir/graph/graph.h"

namespace suture {

// Returns whether the graph changed.
bool ForwardConcatenations(Graph& graph);

}  // namespace suture
