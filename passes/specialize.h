// A variant of a graph for the sizes that it was traced with, where those allow much better kernels.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace suture {

// The symbols that give a large array a short axis other than its first, such as the coordinates of points.
std::vector<int> ShortAxisSymbols(const Graph& graph);

// With each of `symbols` replaced by its hint.
Graph Specialize(Graph graph, absl::Span<const int> symbols);

}  // namespace suture
