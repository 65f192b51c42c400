// Prepares a region that starts in the middle of a loop to go on with that loop natively.
//
// Such a region traces the rest of the turn like any other code. At the back edge it replaces the loop's real iterator
// by a new one, whose position the graph can count.
#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

// Returns whether something besides the frame refers to an iterator that ReplaceIterator would replace.
bool SharesIterators(const RealFrame& frame);

// Returns false if ReplaceIterator would fail for this type. It adds no guard.
bool MayBeReplaced(const Object* iterator);
// Returns a new iterator over the items that a real one has left, or null if no native loop could go through those.
// The real iterator is not advanced, so it must not be shared.
Object* ReplaceIterator(Trace& trace, Object* real);

// Keeps the guards from specializing on the numbers that the loops around the region's start assign. With `as_data`,
// branches on them are not guarded either.
void GeneralizeLoopVariables(Trace& trace, bool as_data);

}  // namespace suture
