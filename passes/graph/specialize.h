// Replaces symbols by their hints, where the guards allow no other value or a constant gives much better kernels.
//
//   graph(%x: f64[n, d])          =>      graph(%x: f64[n, 3])          (if `d` was traced as 3)
//     %y: f64[n, d] = neg %x                %y: f64[n, 3] = neg %x
#pragma once

#include <vector>

#include "ir/graph/graph.h"

namespace suture {

// Returns the symbols that give a large array a short axis other than its first, such as the coordinates of points.
std::vector<int> ShortAxisSymbols(const Graph& graph);

// Replaces each of `symbols` by its hint. The result is valid only for calls in which they have those values.
Graph Specialize(Graph graph, absl::Span<const int> symbols);

// Replaces each symbol that the guards pin to a single value. Returns whether the graph changed.
bool FixPinnedSymbols(Graph& graph);

}  // namespace suture
