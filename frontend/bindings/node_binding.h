// Describes the parts of a node that are not its operands, as the values that `suture.Node` holds.
#pragma once

#include <pybind11/pybind11.h>

#include "absl/types/span.h"
#include "ir/graph/graph.h"

namespace suture {

// Returns a tuple with an int for each constant, and the text of each other size.
pybind11::tuple SizesToPython(const Graph& graph, absl::Span<const SymInt> sizes);

// Returns `Node.attributes`, but for a constant's value. The manual lists the keys, which depend on the op alone.
pybind11::dict NodeAttributes(const Graph& graph, const Node& node);

}  // namespace suture
