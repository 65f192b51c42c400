// Makes instances of classes, and raises and finds exceptions.
#pragma once

#include <string_view>

#include "frontend/tracer/state/trace.h"

namespace suture {

// Traces `base.__new__(*arguments)`. Returns null if there is no model of it.
Object* Allocate(Trace& trace, PyTypeObject* base, const Arguments& arguments);
// Traces `raise exception from cause`. The cause may be null.
[[noreturn]] void RaiseInstance(Trace& trace, Object* exception, Object* cause);
// Traces the slot wrapper `__init__` of a builtin exception. Returns null to decline.
Object* InitializeException(Trace& trace, Object* wrapper, const Arguments& arguments);
// Returns the exception that a builtin raises, of which only the type is known.
Object* UnknownException(Trace& trace, PyObject* type);
// OwnHandledException returns what `kSwapHandled` would exchange, and VisibleException what `sys.exception()` gives.
Object* OwnHandledException(Trace& trace);
Object* VisibleException(Trace& trace);

}  // namespace suture
