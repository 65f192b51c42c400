// Chooses which values the forward pass saves and which the backward pass recomputes, as a minimum cut by cost.
#pragma once

#include <vector>

#include "passes/autodiff/dataflow.h"

namespace suture {

enum class Recomputing : uint8_t {
  kByCost,
  kWhereverPossible,
};

// Returns values and versions from which all the `needed` ones can be computed, in ascending order. Those that are
// `at_hand` cost nothing to save. The graph must have no markers.
std::vector<NodeId> ChooseSaved(const Dataflow& flow, absl::Span<const NodeId> needed, const std::vector<bool>& at_hand,
                                Recomputing recomputing);

// Marks the `needed` nodes, and those that reach one of them through moves, casts and comparisons alone.
std::vector<bool> FindDirectlyNeeded(const Dataflow& flow, absl::Span<const NodeId> needed);

// Marks the `needed` nodes, and those that are used to recompute them from `saved`, which must be in ascending order.
std::vector<bool> FindUsed(const Dataflow& flow, absl::Span<const NodeId> needed, absl::Span<const NodeId> saved);

}  // namespace suture
