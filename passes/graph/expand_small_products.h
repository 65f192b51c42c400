// Expands the matrix products that gain nothing from register tiles into a multiplication and a sum, which fuse with
// their neighbours.
//
//                                           %l: f32[3, 5, 4] = view %a at(i0, i2)
//   %c: f32[3, 5] = matmul %a, %b     =>    %r: f32[3, 5, 4] = view %b at(i2, i1)
//                                           %p = mul %l, %r
//                                           %c = sum %p axes(2)
//
// This applies to products of integers or bools, products with a vector, and very small or empty products.
#pragma once

#include "ir/graph/graph.h"

namespace suture {

// Returns whether the graph changed.
bool ExpandSmallProducts(Graph& graph);

}  // namespace suture
