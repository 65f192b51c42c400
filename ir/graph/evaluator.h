// The reference evaluator runs a graph one node and one element at a time. It is slow, but simple enough to serve as
// the oracle for generated code.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "ir/graph/graph.h"
#include "ir/graph/host.h"

namespace suture {

// `arrays` holds the address of the first element of each input, then of each output. All are laid out as the graph
// says. If an output's shape has a symbol that the graph binds, its address is null, and the host allocates it.
RunStatus Evaluate(const Graph& graph, absl::Span<void* const> arrays, SymbolValues symbols, Host& host = Host::None());

}  // namespace suture
