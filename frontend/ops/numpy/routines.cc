// Models the intrinsics of the prelude's NumPy routines. `_prelude/arrays/modelling.py` and `growth.py` declare them.
#include <string>

#include "absl/strings/str_cat.h"
#include "frontend/ops/numpy/functions.h"
#include "frontend/python/prelude.h"

namespace suture::numpy {
namespace {

Object* Require(Trace& trace, const Arguments& arguments) {
  Object* condition = arguments[0];
  const Number* number = condition->As<Number>();
  if (number != nullptr && number->fact) {
    if (!trace.shapes().Expect(*number->fact)) throw Raised{PyExc_ValueError};
  } else if (condition->is_data()) {
    trace.exits.Check(Truth(trace.values.NumberValue(condition)));
  } else if (!trace.folder.IsTrue(condition)) {
    throw Raised{PyExc_ValueError};
  }
  return trace.objects.None();
}

Object* Unmodelled(Trace& trace, const Arguments& arguments) {
  BreakGraph(BreakKind::kArrayOperation, ToUtf8(Fix(trace, arguments[0])));
}

Object* LeaveToLibrary(Trace& trace, const Arguments& arguments) {
  if (trace.frames.back().call_step < 0) StopSilently();  // A side exit has resumed inside the routine.
  StopAtError(ToUtf8(Fix(trace, arguments[0])));
}

Object* GrowthOf(Trace& trace, const Arguments& arguments) {
  PyObject* code = Fix(trace, arguments[0]);
  return trace.objects.Constant(Ref::Checked(PyObject_CallOneArg(Prelude("arrays.growth.growth_of"), code)));
}

}  // namespace

void AddRoutineIntrinsics(ModelTable& table) {
  table.Add(Prelude("arrays.modelling.require"), WithArity(1, Require));
  table.Add(Prelude("arrays.modelling.decline"), WithArity(1, Unmodelled));
  table.Add(Prelude("arrays.modelling.leave_to_library"), WithArity(4, LeaveToLibrary));
  table.Add(Prelude("arrays.growth.growth_of"), WithArity(1, GrowthOf));
}

}  // namespace suture::numpy
