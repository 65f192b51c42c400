// Resumes a native loop that a region has left in the middle.
#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

// Returns a new iterator over the items that a real one has left, or null unless it counts through a range or an array.
// The real iterator is not advanced, so nothing but the loop may hold it.
Object* ReplaceIterator(Trace& trace, Object* real);

}  // namespace suture
