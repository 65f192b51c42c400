// Guards compute with NumPy's scalars, and that may warn for values which only a later call brings.
//
// A guard runs under the frame of whoever has called the compiled function, which the warning would name. So it
// computes in silence, and if there was a warning it computes again under a stand-in for the program's own line.
// That may come too early, and once for each variant. So under the filters "always" and "error", which would show
// both, the guard fails instead.
#pragma once

#include <string_view>

#include "frontend/tracer/state/trace.h"

namespace suture {

// As Trace::Read, for a `native` without effects that may warn.
Object* ReadAndWarnHere(Trace& trace, Native native, const Objects& operands, std::string_view text);

// If such a guard fails, the call must be left to the interpreter, since another variant would fare no better.
bool MayWarn(const ProgramStep& guard);

}  // namespace suture
