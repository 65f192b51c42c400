#pragma once

#include "ir/graph/graph.h"

namespace suture {

// The longest axis that this pass unrolls.
inline constexpr int64_t kLongestShortAxis = 16;

// Writes out the short axis of a reduction over all pairs of two arrays, as in `((x[:, None] - y[None]) ** 2).sum(-1)`.
// What is left runs on vectors along a long axis, and fuses with the work on each pair.
bool UnrollShortAxes(Graph& graph);

}  // namespace suture
