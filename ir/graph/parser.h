// Reads the text form of ir/graph/printer.h.
//
// A node's type may be left out where its operands settle it, `#` starts a comment, and any name in a size other than
// `i0`, `i1`, ... is a symbol. Nodes are kept exactly as written.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "ir/graph/graph.h"

namespace suture {

// An error names the line and the cause.
absl::StatusOr<Graph> ParseGraph(std::string_view text);

}  // namespace suture
