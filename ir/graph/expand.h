// Operations on narrow floats and complex numbers, in terms of the primitives. The builder applies this to each node
// that is not primitive, so no later stage computes on those dtypes.
#pragma once

#include "ir/graph/builder.h"

namespace suture {

// `node` is typed, and not yet in the graph.
Value Expand(Builder& builder, const Node& node);

}  // namespace suture
