// Finds where NumPy's own warnings come from. A function such as `np.mean` warns from a line inside NumPy, and names
// the operation that NumPy has used there.
#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture::numpy {

// Fills in the origins of a site that is a step of the modelled call being traced, as far as they can be found. If
// NumPy turns out not to warn there, no error is left possible.
void FindOrigins(Trace& trace, WarningSite& site);

}  // namespace suture::numpy
