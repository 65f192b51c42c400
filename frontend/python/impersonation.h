// Lets a wrapper become, for a while, the Python function or method that it wraps.
//
// CPython calls those without using C stack, and knows them by their exact type. So where a recursion cannot get
// another stack, the wrapper takes that type and its fields in place. It keeps its identity, whatever refers to it.
#pragma once

#include "absl/functional/function_ref.h"
#include "frontend/python/wrappers.h"

namespace suture {

// Runs `call` while `wrapper` impersonates what it wraps, if it can. `call` must not throw, and its result is returned.
// Throws PythonError if the impersonation cannot be begun or ended.
PyObject* WhileImpersonating(PyObject* wrapper, absl::FunctionRef<PyObject*()> call);

}  // namespace suture
