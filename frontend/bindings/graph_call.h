// Runs a graph on the reference evaluator, for a Python caller whose arrays may be laid out in any way.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "frontend/python/ref.h"
#include "ir/graph/graph.h"

namespace suture {

// Returns the symbols that the graph uses and that no input's shape gives. Their values follow the inputs in a call.
std::vector<int> FreeSymbols(const Graph& graph);

// Returns a tuple of the outputs. Throws PythonError.
Ref CallGraph(const Graph& graph, absl::Span<PyObject* const> arguments);

}  // namespace suture
