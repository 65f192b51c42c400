#pragma once

#include <utility>

#include "ir/graph/builder.h"
#include "ir/graph/strict.h"

namespace suture {

// The strict form of the operation that has made `x`, or `x` itself if that operation has only one form.
inline Value Strict(Value x) {
  if (!MayBeStrict(x.node().op, x.dtype())) return x;
  Node node = x.node();
  node.is_strict = true;
  return x.builder().Add(std::move(node));
}

}  // namespace suture
