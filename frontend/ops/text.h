// Models the characters of `str`, `bytes` and `bytearray` where the graph picks them, as in a native loop.
//
// The guards view the text's own memory as a vector of code points, which becomes an input of the graph, so other text
// of any length runs the same code. A character is a guise (see Recipe) whose carrier is its code point.
#pragma once

#include "frontend/tracer/state/object.h"

namespace suture {

class ModelTable;

// Returns whether the object is a `str` or `bytes` that is better treated as data than as a constant. It adds no guard,
// since either is right.
bool IsLongText(const Object* object);

void AddTextModels(ModelTable& table);

}  // namespace suture
