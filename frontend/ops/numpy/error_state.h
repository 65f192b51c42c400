// Models NumPy's handling of floating-point errors. That covers `np.errstate` in traced code, the sites of warnings,
// and the error modes under which constant folding and library calls run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/tracer/state/models.h"

namespace suture::numpy {

// Describes an operation that can report floating-point errors.
struct Fallible {
  std::string name;
  ErrorRule rule = ErrorRule::kNoPole;
  FloatErrors possible = kAllFloatErrors;
  std::optional<Op> primitive;  // If the operation is just this primitive, constant operands may rule out errors.
  bool is_direct = false;       // WarningSite explains this.
};

// NoteFallible and CastFallibly break the graph if `np.errstate` traps errors. Each operand has the shape of the
// result, or rank 0.
void NoteFallible(Trace& trace, const Fallible& operation, Value result, absl::Span<const Value> operands);
Value CastFallibly(Trace& trace, Value x, DType dtype);
// Completes `site` for the current instruction and returns its number, which is negative if all its errors are ignored.
int AddWarningSite(Trace& trace, WarningSite site, bool is_library_call);
// Reduces `axes` to a *summary*, which is NaN or infinite if any element is. It replaces those elements as an operand
// of a `fallible` node.
Value ErrorSummary(Value x, const Axes& axes);
// Returns a scan in which each element is the summary of the elements up to it.
Value RunningErrorSummary(Value x, int axis);
// Notes the errors of a sequential sum or product, in which an error counts even if a later term is NaN or infinite.
void NoteErrorsInOrder(Trace& trace, Op op, Value result, Value terms, int axis);

// CallRaisingFloatErrors and CallLoggingFloatErrors call their first argument with the others, under their own error
// modes and not the program's.
PyObject* CallRaisingFloatErrors(PyObject* const* args, size_t count);
// The values of `keywords`, a tuple of names or null, follow the first `count` arguments.
PyObject* CallLoggingFloatErrors(PyObject* const* args, size_t count, PyObject* keywords);
// Returns the warnings that the last CallLoggingFloatErrors on this thread would have issued. Those from NumPy's own
// Python code have their source locations.
std::vector<RuntimeWarning> TakeLoggedFloatErrors();

void AddErrorState(ModelTable& table);

}  // namespace suture::numpy
