#pragma once

#include "ir/schedule/schedule.h"

namespace suture {

// Joins the steps that write and read a large temporary around a batched product into a strip, if each item of the
// batch keeps to itself in them. The patches of a convolution then exist for a few images at a time.
bool FormBatchTiles(Schedule& schedule, SymbolValues hints);

}  // namespace suture
