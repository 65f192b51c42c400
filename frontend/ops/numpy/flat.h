// Models `.flat`: its subscripts, and iteration over it.
#pragma once

#include "frontend/tracer/state/models.h"

namespace suture::numpy {

void AddFlat(ModelTable& table);
// Returns a new iterator. Its source is another `np.flatiter`, which has no position and only serves subscripts.
Object* FlatOf(Trace& trace, Object* array);

}  // namespace suture::numpy
