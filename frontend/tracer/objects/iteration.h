// Iterators over traced objects.
#pragma once

#include <string_view>

#include "frontend/tracer/state/trace.h"

namespace suture {

Object* Iterate(Trace& trace, Object* iterable);
Object* Next(Trace& trace, Object* iterator);
Object* Send(Trace& trace, Object* receiver, Object* value);
Object* NewIterator(Trace& trace, PyTypeObject* type, Iterator position);
// Nothing unless it goes through a range or an array. It may be negative.
std::optional<SymInt> TurnsLeft(Trace& trace, const Iterator& position);

}  // namespace suture
