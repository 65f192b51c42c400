// Wraps the features that differ between versions of CPython. Where a version lacks one, its query returns false.
#pragma once

#include "frontend/python/ref.h"

namespace suture {

// Returns whether a debugger or coverage tool is watching, through `sys.settrace` or `sys.monitoring`.
bool IsWatchedByTool();
inline thread_local bool ignores_tools = false;  // While this is set, IsWatchedByTool returns false.

// Lets a thread without the GIL ask whether another, which must be alive, holds it. The answer is only a sample.
bool HoldsGil(const PyThreadState* thread);

// Returns whether this value of a global stands for a `lazy import`, which reading the global performs.
bool IsLazyImport(PyObject* value);

}  // namespace suture
