// Runs a graph on the reference evaluator, for a Python caller whose arrays may be laid out in any way.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "frontend/python/ref.h"
#include "ir/graph/graph.h"

namespace suture {

// Returns a tuple of the outputs. Throws PythonError.
Ref CallGraph(const Graph& graph, absl::Span<PyObject* const> arguments);

}  // namespace suture
