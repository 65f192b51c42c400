// Real CPython frames that stand for suture's, so that tracebacks, `warnings`, `logging`, `locals()` and
// `sys._getframe` see the user's file, function, line, globals and locals.
//
// Each is the frame of a stub with the function's signature and variables, whose whole body is a call back to us. All
// cells are in the stub's closure, so that it shares them with the function.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "frontend/interpreter/frame.h"

namespace suture {

using RealFrame = Frame<Ref>;

struct StandIn {
  Ref object;
  RealFrame* frame;
};

// Runs `action`, which returns a new reference or null with an error set, under stand-ins for `frames`. They add
// nothing to the traceback of its error. What the action writes to their variables is passed on to `frames`. A local
// whose value is `left_out` is not shown. The stand-ins that the action has got hold of are added to `seen`.
PyObject* RunUnderStandIns(absl::Span<RealFrame> frames, absl::FunctionRef<PyObject*()> action,
                           PyObject* left_out = nullptr, std::vector<StandIn>* seen = nullptr);

// This gives what a stand-in has in one of its own variables. A parameter that is a cell has its value in the closure
// instead.
PyObject* Shown(const RealFrame& frame, int variable, PyObject* left_out);

// This passes on a write to a variable of a stand-in, and gives the old value.
Ref Assign(RealFrame& frame, int variable, PyObject* value);

// This makes the stubs for the instructions from `first` to `last` ahead of their use, since making one runs Python
// code, which may let another thread in. It throws PythonError.
void PrepareStandIns(const Code& code, int first, int last);

// Drops the first entries of a traceback while they belong to the prelude.
void DropOwnEntries(PyObject* exception);

// Adds an entry for `frame`. On failure the traceback stays as it was.
void AddToTraceback(PyObject* exception, const RealFrame& frame);

}  // namespace suture
