// Proves that two values in a graph under construction are equal, even if a loop or a store lies between them.
#pragma once

#include "ir/graph/builder.h"

namespace suture {

// `earlier` must dominate `later`. False means only that no proof was found.
bool IsSameValue(Value earlier, Value later);

}  // namespace suture
