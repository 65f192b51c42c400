// Lets a deep recursion through suture continue on further C stacks.
//
// Calls between Python functions use no C stack, so a program may recurse as deeply as its limit allows. A call through
// suture does use some, and the thread's own stack could run out first.
#pragma once

#include "absl/functional/function_ref.h"
#include "frontend/python/ref.h"

namespace suture {

// Returns whether the thread has enough stack to compile. Far into a recursion it always returns false, since each
// level there takes much less memory if it is not compiled.
bool HasStackToCompile();

// Returns whether a recursion has used up its share of the thread's stack, and no further stack can be had.
bool IsOutOfStack();

// Runs `call` with nearly as much stack as the thread had at its start. `call` must not throw. It returns a new
// reference, or null with an error set, and so does this function.
PyObject* WithEnoughStack(absl::FunctionRef<PyObject*()> call);

}  // namespace suture
