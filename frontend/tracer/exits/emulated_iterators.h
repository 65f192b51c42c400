// Decides when a side exit may replace a builtin iterator by a generator that yields the same items.
//
// Such a generator *emulates* a `zip`, a `map` or the iterator of a dict. A `for` cannot tell the difference, but any
// other user could: by the type, or by asking again after the source has stopped.
#pragma once

#include <cstdint>
#include <optional>

#include "frontend/tracer/state/trace.h"

namespace suture {

bool IsEmulatedByGenerator(Object* object);
// Returns the arguments with which an `enumerate` or a `zip` can be made again where it stands, if it can.
std::optional<Objects> ArgumentsOfBuiltin(Object* object);
bool IsDictIterator(Object* object);
// Returns how many items a dict's iterator has yielded, or nullopt if that is unknown or the dict's keys have changed.
std::optional<int64_t> ItemsGiven(const Iterator& position);

// Returns one of these iterators that the program could get hold of after an exit at this point, or null.
Object* FindExposedIterator(Trace& trace);

// Returns whether the code is a prelude routine that makes an Emulation with `emulating`. The interpreter must not
// finish such a routine, since it would return the implementation in place of the builtin object.
bool MakesEmulation(const Code& code);

}  // namespace suture
