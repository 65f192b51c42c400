#pragma once

#include "ir/graph/graph.h"

namespace suture {

// Turns the matrix products that gain nothing from register tiles into a multiplication and a sum, which fuse with
// their neighbours: those of integers, with a vector, and of very small matrices.
bool ExpandSmallProducts(Graph& graph);

}  // namespace suture
