// The types of the callables that `suture.compile` and `suture.disable` return.
#pragma once

#include <memory>

#include "frontend/dispatch/code_cache.h"
#include "frontend/python/wrappers.h"

namespace suture {

// Throws PythonError.
void CreateWrapperTypes();

// `type` is one that IsWrapperType accepts. Without a root, `callee` is kept out of graphs.
Ref Wrap(PyObject* callee, std::shared_ptr<Root> root, PyTypeObject* type);
// Each call of the result goes through the `Driver` of `_drivers.py` that is its attribute `_suture_monitor`. Tracers
// follow `method`.
Ref WrapMonitored(PyObject* method);
// An empty instance of a class of `_twins.py`. A call of it goes straight to its `_suture_wrapper`.
Ref NewModuleProxy(PyTypeObject* type);
// Null unless it is a compiled callable.
std::shared_ptr<CodeCache> CacheOf(PyObject* object);

}  // namespace suture
