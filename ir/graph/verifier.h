// The typing rules of the IR.
#pragma once

#include "absl/status/status.h"
#include "ir/graph/graph.h"

namespace suture {

// Checks `node` against its operands in `graph`, and fills in the dtype and shape that follow from them.
absl::Status InferType(const Graph& graph, Node& node);

// Whether a node of `op` states its shape, rather than taking it from its operands.
bool DeclaresShape(Op op);

absl::Status Verify(const Graph& graph);

}  // namespace suture
