// Whether two values of a graph that is being built are equal, even if a loop or a store stands between them.
#pragma once

#include "ir/graph/builder.h"

namespace suture {

// `earlier` must have been computed on every path to `later`. False means only that it found no proof.
bool IsSameValue(Value earlier, Value later);

}  // namespace suture
