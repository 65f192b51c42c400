// Models indexing of `array.flat`, but none of its other uses.
#pragma once

#include "frontend/tracer/state/models.h"

namespace suture::numpy {

void AddFlat(ModelTable& table);
Object* FlatOf(Trace& trace, Object* array);

}  // namespace suture::numpy
