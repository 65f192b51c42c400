// Declares the typing rules of the graph IR, and the verifier that checks a whole graph against them.
#pragma once

#include "absl/status/status.h"
#include "ir/graph/graph.h"

namespace suture {

// Checks `node` against its operands in `graph`, and fills in the dtype and shape that follow from them.
absl::Status InferType(const Graph& graph, Node& node);

// Returns whether a node of `op` states its own shape, rather than inferring it from its operands.
bool DeclaresShape(Op op);

absl::Status Verify(const Graph& graph);

}  // namespace suture
