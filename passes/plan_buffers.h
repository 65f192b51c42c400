#pragma once

#include "ir/schedule.h"

namespace suture {

// Gives each temporary a slot. Temporaries whose lifetimes do not overlap share one, where it is sure to be big enough.
bool PlanBuffers(Schedule& schedule);

}  // namespace suture
