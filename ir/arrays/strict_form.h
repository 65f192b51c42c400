// Builds the strict form of an operation. See ir/graph/strict.h.
#pragma once

#include <utility>

#include "ir/graph/builder.h"
#include "ir/graph/strict.h"

namespace suture {

// Returns the strict form of the operation that computed `x`, or `x` itself if that operation has none.
inline Value Strict(Value x) {
  if (!MayBeStrict(x.node().op, x.dtype())) return x;
  Node node = x.node();
  node.is_strict = true;
  return x.builder().Add(std::move(node));
}

}  // namespace suture
