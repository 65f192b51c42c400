// Prints a graph in the text form that ir/graph/parser.h reads back:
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

// Turns a source such as "self.layers[0]" into a name that the text form allows: "self_layers_0".
std::string Identifier(const std::string& source);

// Returns each node's name in the text, without the `%`. Effects and inlined constants have an empty name.
std::vector<std::string> NodeNames(const Graph& graph);

}  // namespace suture
