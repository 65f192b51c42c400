// Makes instances of classes, and raises and finds exceptions.
#pragma once

#include <string_view>

#include "frontend/tracer/state/trace.h"

namespace suture {

// `base.__new__(*arguments)`. Null if that is unknown.
Object* Allocate(Trace& trace, PyTypeObject* base, const Arguments& arguments);
// `raise exception from cause`. The cause may be null.
[[noreturn]] void RaiseInstance(Trace& trace, Object* exception, Object* cause);
// The wrapper `__init__` of a builtin exception.
Object* InitializeException(Trace& trace, Object* wrapper, const Arguments& arguments);
// The exception that a builtin would make.
Object* UnknownException(Trace& trace, PyObject* type);
// What `kSwapHandled` would exchange, and what `sys.exception()` gives.
Object* OwnHandledException(Trace& trace);
Object* VisibleException(Trace& trace);

}  // namespace suture
