// Unrolls the short axis of a reduction over all pairs of two arrays, as in `(x[:, None] * y[None]).sum(-1)`.
//
//   %a: f64[m, n, 2] = view %x at(i0, i2)          %p: f64[m, n] = mul (view %x at(i0, 0)), (view %y at(i1, 0))
//   %b: f64[m, n, 2] = view %y at(i1, i2)    =>    %q: f64[m, n] = mul (view %x at(i0, 1)), (view %y at(i1, 1))
//   %s = sum (mul %a, %b) axes(2)                  %s = add (add %p, %q), 0.0
//
// What remains is vectorised along a long axis, and fuses with the other work on each pair.
#pragma once

#include "ir/graph/graph.h"

namespace suture {

// This is the longest axis that the pass unrolls.
inline constexpr int64_t kLongestShortAxis = 16;

// Returns whether the graph changed.
bool UnrollShortAxes(Graph& graph);

}  // namespace suture
