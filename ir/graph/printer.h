// The text form of a graph, which ir/graph/parser.h reads back:
//
//   graph(%x: f32[s0, 4]) {
//     %0: f32[s0] = max %x axes(1)
//     %1: f32[s0, 4] = view %0 at(i0)
//     %2: f32[s0, 4] = sub %x, %1
//     %3: f32[s0, 4] = mul %2, 0.5
//     return %3
//   }
#pragma once

#include <string>
#include <vector>

#include "ir/graph/graph.h"

namespace suture {

std::string ToString(const Graph& graph);

// Each node's name in the text, without the `%`. Empty for effects and for constants that stand in their users.
std::vector<std::string> NodeNames(const Graph& graph);

}  // namespace suture
