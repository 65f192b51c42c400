// The builtin iterators that a side exit replaces by generators that give the same items.
//
// A `zip`, a `map` or the iterator of a dict is played by a generator. A `for` cannot tell, but any
// other user could: by the type, or by asking again after the source has stopped.
#pragma once

#include <cstdint>
#include <optional>

#include "frontend/tracer/state/trace.h"

namespace suture {

bool IsPlayedByGenerator(Object* object);
bool IsDictIterator(Object* object);
// How many items the iterator of a dict has given. Nothing if that is not known, or if the dict's keys have changed.
std::optional<int64_t> ItemsGiven(const Iterator& position);

// One of these iterators that the program could get hold of after an exit at this point, or null.
Object* FindExposedIterator(Trace& trace);

// Whether the code is that of a routine which makes a builtin object by `posing_as`. The interpreter must not finish
// one, since it would return the actor.
bool MakesDisguise(const Code& code);

}  // namespace suture
