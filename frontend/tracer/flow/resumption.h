// Takes up a loop that a region has left in the middle.
#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

// Gives a new iterator with the items that a real one has left, or null unless it counts through a range or an array.
// The real one does not move, so nothing but the loop may hold it.
Object* ReplaceIterator(Trace& trace, Object* real);

}  // namespace suture
