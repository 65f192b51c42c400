// Traces `iter`, `next` and `send`.
#pragma once

#include <string_view>

#include "frontend/tracer/state/trace.h"

namespace suture {

Object* Iterate(Trace& trace, Object* iterable);
Object* Next(Trace& trace, Object* iterator);
Object* Send(Trace& trace, Object* receiver, Object* value);
Object* NewIterator(Trace& trace, PyTypeObject* type, Iterator position);
Object* NewListIterator(Trace& trace, Object* list);
// Returns the remaining trip count, which may be negative, or nullopt unless the source is a range or an array.
std::optional<SymInt> TurnsLeft(Trace& trace, const Iterator& position);
// Returns whether the graph can pick the items of an iterator's source, as it can those of an array or a long string.
bool IsIndexedByGraph(const Object* source);
// Returns whether one traced turn can serve all the items of the iterator.
bool IsCounting(const Iterator& position);

}  // namespace suture
