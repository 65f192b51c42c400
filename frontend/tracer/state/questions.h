// Answers the basic questions about a traced object: its type, identity and value.
//
// An answer that could differ on another call adds the guard that makes it hold. One that differs between the paths
// that have joined throws Fork.
#pragma once

#include <string>

#include "frontend/tracer/state/object.h"

namespace suture {

class Trace;

bool IsNull(Trace& trace, Object* object);
PyTypeObject* TypeOf(Trace& trace, Object* object);
Object* ClassOf(Trace& trace, Object* object);
inline bool IsNone(Trace& trace, Object* object) { return TypeOf(trace, object) == Py_TYPE(Py_None); }
// Answers `a is b`.
bool IsSame(Trace& trace, Object* a, Object* b);
// Specializes on an object and returns it: guards the value of a pure object, or the identity of any other real one.
// The object is then *fixed*. A new object that is not pure is a graph break.
PyObject* Fix(Trace& trace, Object* object);
// Says where the object comes from, in the user's terms.
std::string NameOf(Trace& trace, Object* object);
// Throws Fork if the object is a Choice between several.
void Resolve(Object* object);

bool HasOtherThreads(Trace& trace);
// Breaks the graph if `np.errstate` traps floating-point errors. Any operation that could raise one calls this first.
void RequireUntrappedFloatErrors(Trace& trace);

}  // namespace suture
