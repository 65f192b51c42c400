// Takes up a loop over text, `.flat` or a guise of an array (see Recipe) again, after the interpreter has had its
// iterator.
#pragma once

#include "frontend/tracer/state/object.h"

namespace suture {

class Trace;

// Returns whether this is the type of the iterators of `str`, `bytes`, `bytearray` or `.flat`.
bool IsTextOrFlatIterator(const PyTypeObject* type);
// Returns a new iterator at the position of a real one, which is a real int. Returns null if the source is anything
// else.
Object* ReplaceDataIterator(Trace& trace, Object* real);

}  // namespace suture
