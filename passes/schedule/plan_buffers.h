#pragma once

#include "ir/schedule/schedule.h"

namespace suture {

// Gives each temporary a slot. Small ones whose lifetimes do not overlap share one, where it is sure to be big enough.
// Each large one has its own, which overlaps those that are never alive with it. A late temporary, whose size is
// known only during the run, takes over the memory of one that has died.
bool PlanBuffers(Schedule& schedule, SymbolValues hints);

}  // namespace suture
