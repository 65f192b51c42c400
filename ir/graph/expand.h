// Expands operations on narrow floats and complex numbers into primitives. The builder applies this to each node that
// is not primitive, so that no later stage computes on those dtypes.
#pragma once

#include "ir/graph/builder.h"

namespace suture {

// `node` must have its type inferred, and not be in the graph yet.
Value Expand(Builder& builder, const Node& node);

}  // namespace suture
