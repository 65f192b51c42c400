// Questions about features that only later versions of CPython have. On earlier ones the answer is no.
#pragma once

#include "frontend/python/ref.h"

namespace suture {

// Whether a debugger or coverage tool is watching, through `sys.settrace` or `sys.monitoring`.
bool IsWatchedByTool();
inline thread_local bool ignores_tools = false;  // While this is set, the answer is no.

// For a thread without the GIL to ask about another, which must be alive. The answer is only a sample.
bool HoldsGil(const PyThreadState* thread);

// Whether this value of a global stands for a `lazy import`, which reading the global performs.
bool IsLazyImport(PyObject* value);

}  // namespace suture
