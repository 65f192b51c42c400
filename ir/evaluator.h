// The reference evaluator: runs a graph one node and one element at a time. It is slow, and plainly right.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "ir/graph.h"

namespace suture {

enum class RunStatus : uint8_t {
  kDone,
  kSideExit,     // Nothing outside has changed: the caller repeats the work another way.
  kOutOfMemory,  // Inputs may have been partly written.
};

// `arrays` holds the address of the first element of each input, then of each output. All are laid out as the
// graph says.
RunStatus Evaluate(const Graph& graph, absl::Span<void* const> arrays, SymbolValues symbols);

}  // namespace suture
