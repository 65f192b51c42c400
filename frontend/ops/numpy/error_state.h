// NumPy's handling of floating-point errors: `np.errstate` in traced code, the sites of warnings, and the modes that
// folding and library calls run under.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/tracer/state/models.h"

namespace suture::numpy {

// An operation that reports floating-point errors.
struct Fallible {
  std::string name;
  ErrorRule rule = ErrorRule::kNoPole;
  FloatErrors possible = kAllFloatErrors;
  std::optional<Op> primitive;  // If it is no more than this, constant operands may rule out errors.
  bool is_direct = false;       // See WarningSite.
};

// These two functions break the graph if `np.errstate` traps errors. Each operand has the shape of the result, or rank
// 0.
void NoteFallible(Trace& trace, const Fallible& operation, Value result, absl::Span<const Value> operands);
Value CastFallibly(Trace& trace, Value x, DType dtype);
// Completes `site` for the current instruction, and gives its number. That is negative if all its errors are ignored.
int AddWarningSite(Trace& trace, WarningSite site, bool is_library_call);
// Stands for the elements along `axes` as one operand: it is NaN or infinite if one of them is.
Value Summary(Value x, const Axes& axes);
// Each element of this stands likewise for those up to its own.
Value RunningSummary(Value x, int axis);
// The result is a sum or product that goes in order, so an error counts even if a later term is a NaN or an infinity.
void NoteErrorsInOrder(Trace& trace, Op op, Value result, Value terms, int axis);

// Natives that call their first argument with the others, whatever modes the program has set.
PyObject* CallRaisingFloatErrors(PyObject* const* args, size_t count);
// The values of `keywords`, a tuple of names or null, follow the first `count` arguments.
PyObject* CallLoggingFloatErrors(PyObject* const* args, size_t count, PyObject* keywords);
// The warnings that the last such call on this thread would have given. Those from inside NumPy have their places.
std::vector<RuntimeWarning> TakeLoggedFloatErrors();

void AddErrorState(ModelTable& table);

}  // namespace suture::numpy
