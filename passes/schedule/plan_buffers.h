// Gives each temporary a place in memory, and reuses the places of those that have died.
//
//   kernel0(in0, t1)                   t1 in slot0
//   kernel1(t1, t2)                    t2 in slot1
//   kernel2(t2, t3)             =>     t3 in slot0
//   kernel3(t3, out0)
//
// Small temporaries share a slot if their live ranges do not overlap and their sizes can be compared. Each large one
// has its own slot, which overlaps those that are never live with it. Only the order of the slots is fixed, so one plan
// serves all sizes. A late temporary, whose size is known only during the run, takes over the memory of a dead one.
#pragma once

#include "ir/schedule/schedule.h"

namespace suture {

bool PlanBuffers(Schedule& schedule, SymbolValues hints);

}  // namespace suture
