// Calls between Python functions use no C stack, so a program may recurse as deeply as its limit allows. A call through
// suture does use some, and so a deep recursion goes on in further stacks.
#pragma once

#include "absl/functional/function_ref.h"
#include "frontend/python/ref.h"

namespace suture {

// This says whether the thread has the stack that compiling needs. Far into a recursion the answer is no in any case,
// since a level of that takes much less memory if it is not compiled.
bool HasStackToCompile();

// This says whether a recursion is about to use up the thread's stack, and no further one can be had.
bool IsOutOfStack();

// `call` gets nearly as much stack as the thread had at its start. It gives a new reference, or null with an error
// set, and so does this. It must throw nothing.
PyObject* WithEnoughStack(absl::FunctionRef<PyObject*()> call);

}  // namespace suture
