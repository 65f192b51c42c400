// The reference evaluator: runs a graph one node and one element at a time. It is slow, and plainly right.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "ir/graph/graph.h"
#include "ir/graph/host.h"

namespace suture {

// `arrays` holds the address of the first element of each input, then of each output. All are laid out as the
// graph says. An output whose shape has a symbol that the graph binds is null, and comes from the host.
RunStatus Evaluate(const Graph& graph, absl::Span<void* const> arrays, SymbolValues symbols, Host& host = Host::None());

}  // namespace suture
