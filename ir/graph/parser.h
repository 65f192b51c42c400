// Parses the text form that ir/graph/printer.h describes.
//
// A node's type may be left out if it follows from the operands, `#` starts a comment, and any name in a size other
// than `i0`, `i1`, ... is a symbol. Nodes are kept exactly as written, without the builder's folding.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "ir/graph/graph.h"

namespace suture {

// Verifies the graph too. An error gives the line and the cause.
absl::StatusOr<Graph> ParseGraph(std::string_view text);

}  // namespace suture
