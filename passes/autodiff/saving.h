// Chooses what the forward pass saves, and so what the backward pass computes again, as a minimum cut by cost.
#pragma once

#include <vector>

#include "passes/autodiff/dataflow.h"

namespace suture {

enum class Recomputing : uint8_t {
  kByCost,
  kWhereverPossible,
};

// Values and versions of a graph without markers, from which all that are `needed` can be computed. Those that are
// `at_hand` cost nothing to save.
std::vector<NodeId> ChooseSaved(const Dataflow& flow, absl::Span<const NodeId> needed, const std::vector<bool>& at_hand,
                                Recomputing recomputing);

// Whether each node is one of `needed`, or gives one of them its elements with no arithmetic between.
std::vector<bool> FindDirectlyNeeded(const Dataflow& flow, absl::Span<const NodeId> needed);

// Whether each node is one of `needed`, or is used to compute one of them from `saved`, which is in ascending order.
std::vector<bool> FindUsed(const Dataflow& flow, absl::Span<const NodeId> needed, absl::Span<const NodeId> saved);

}  // namespace suture
