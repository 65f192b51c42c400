// Picks the cache block of each large step by timing legal ones on scratch data.
#pragma once

#include "backend/compiler.h"

namespace suture {

// Results are cached in memory and on disk, keyed by the step's code and sizes.
void Autotune(Schedule& schedule, SymbolValues hints, const Target& target, const CompileOptions& options);

}  // namespace suture
