// `array.flat`, as far as it is indexed.
#pragma once

#include "frontend/tracer/state/models.h"

namespace suture::numpy {

void AddFlat(ModelTable& table);
Object* FlatOf(Trace& trace, Object* array);

}  // namespace suture::numpy
