#pragma once

#include "ir/graph/graph.h"

namespace suture {

// Applies algebraic identities that change no result, not even the sign of a zero.
bool Simplify(Graph& graph);

}  // namespace suture
