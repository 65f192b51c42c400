// Defines the types of the callables that `suture.compile` and `suture.disable` return.
#pragma once

#include <memory>

#include "frontend/dispatch/code_cache.h"
#include "frontend/python/wrappers.h"

namespace suture {

// Creates the types when the extension is imported. Throws PythonError.
void CreateWrapperTypes();

// `type` must be one that IsWrapperType accepts. If `compiled` is null, `callee` is kept out of graphs.
Ref Wrap(PyObject* callee, std::shared_ptr<CompiledFunction> compiled, PyTypeObject* type);
// Wraps a *monitored method* of a compiled module. Each call goes through the wrapper's `_suture_monitor`, which
// compiles the method itself if it turns out to reach no compiled code. A trace inlines `method` directly.
Ref WrapMonitored(PyObject* method);
// Returns an empty *module proxy*, of a class that `suture._compiled_module` has made. A call of the proxy goes
// straight to its `_suture_wrapper`.
Ref NewModuleProxy(PyTypeObject* type);
// Returns null unless the object is a compiled callable.
std::shared_ptr<CodeCache> CacheOf(PyObject* object);

}  // namespace suture
