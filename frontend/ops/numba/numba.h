// Traces the calls of functions that Numba compiles. `_prelude/numba/` chooses a routine for each from the types of its
// arguments, which either does the helper's work or calls the helper from inside the region.
#pragma once

#include "frontend/tracer/state/models.h"

namespace suture::numba {

void AddModels(ModelTable& table);

}  // namespace suture::numba
