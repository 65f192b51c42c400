// The types of the callables that `suture.compile` and `suture.disable` return.
#pragma once

#include <memory>

#include "frontend/dispatch/code_cache.h"
#include "frontend/python/wrappers.h"

namespace suture {

// Throws PythonError.
void CreateWrapperTypes();

// Without a root, `callee` is kept out of graphs.
Ref Wrap(PyObject* callee, std::shared_ptr<Root> root, bool binds);
// Null unless it is a compiled callable.
std::shared_ptr<CodeCache> CacheOf(PyObject* object);

}  // namespace suture
