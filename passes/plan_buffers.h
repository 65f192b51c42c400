#pragma once

#include "ir/schedule.h"

namespace suture {

// Gives each temporary a slot. Small ones whose lifetimes do not overlap share one, where it is sure to be big enough.
// Each large one has its own, which overlaps those that are never alive with it.
bool PlanBuffers(Schedule& schedule, SymbolValues hints);

}  // namespace suture
