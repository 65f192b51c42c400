// Attributes a warning from the guards' arithmetic on NumPy scalars to the right line. Values that only a later call
// brings may cause one.
//
// A guard runs under the frame of the compiled function's caller, which the warning would name. So it computes
// silently, and if there was a warning it computes again under a stand-in frame for the program's own line. That
// warning may come too early, and once for each variant. The filters "always" and "error" would expose both faults, so
// under them the guard fails instead.
#pragma once

#include <string_view>

#include "frontend/tracer/state/trace.h"

namespace suture {

// This is OutsideReads::Read for a `native` that may warn, but has no other effect.
Object* ReadAndWarnHere(Trace& trace, Native native, const Objects& operands, std::string_view text);

// Returns whether this is such a guard. If it fails, the call is interpreted, since another variant would fail too.
bool MayWarn(const ProgramStep& guard);

}  // namespace suture
