// Calls between Python functions use no C stack, so a program may recurse as deeply as its limit allows. A call through
// suture does use some, and so deep recursion goes on in further stacks.
#pragma once

#include "absl/functional/function_ref.h"
#include "frontend/python/ref.h"

namespace suture {

// This is false on a further stack too, since a level of recursion takes far less memory if it is not compiled.
bool HasStackToCompile();

// This gives what `call` gives, which is null with an error set if that fails. `call` must throw nothing.
PyObject* WithEnoughStack(absl::FunctionRef<PyObject*()> call);

}  // namespace suture
