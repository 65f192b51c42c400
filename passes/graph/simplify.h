// Applies algebraic identities that change no result, not even the sign of a zero.
//
//   %a = mul %x, 1.0
//   %b = div %a, 4.0      =>      %b = mul %x, 0.25
//   %c = add %b, 0.0              %c = add %b, 0.0      (stays, since it turns -0.0 into 0.0)
#pragma once

#include "ir/graph/graph.h"

namespace suture {

// Returns whether the graph changed.
bool Simplify(Graph& graph);

}  // namespace suture
