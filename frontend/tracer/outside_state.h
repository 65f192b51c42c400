// What a trace has done to a real object.
#pragma once

#include "frontend/tracer/object.h"

namespace suture {

// Whether it has read or written contents that a second path to the object would share.
bool HasState(Object& object);
bool HasChanged(Object& object);

}  // namespace suture
