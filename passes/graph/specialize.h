// Replaces symbols by the values that they were traced with, where those are certain or allow much better kernels.
#pragma once

#include <vector>

#include "ir/graph/graph.h"

namespace suture {

// The symbols that give a large array a short axis other than its first, such as the coordinates of points.
std::vector<int> ShortAxisSymbols(const Graph& graph);

// With each of `symbols` replaced by its hint.
Graph Specialize(Graph graph, absl::Span<const int> symbols);

// Replaces each symbol that the guards allow only one value.
bool FixPinnedSymbols(Graph& graph);

}  // namespace suture
