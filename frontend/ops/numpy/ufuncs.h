// Models the ufuncs. NumPy chooses the dtypes of the loop, and a formula over the IR's primitives replaces its body.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "frontend/ops/numpy/order.h"

namespace suture::numpy {

struct UfuncOptions {
  std::optional<Operand> out;
  std::optional<DType> dtype;
  Order order = Order::kKeep;
  std::optional<Operand> where;  // It needs `out`.
  std::string casting = "same_kind";
  // A warning uses this name, if the program itself has asked for the operation. The prefix "scalar " marks the
  // arithmetic of NumPy's scalars, which also reports integer overflow.
  std::string called_as;
  FloatErrors reported = kAllFloatErrors;  // The function that has called the ufunc ignores the others.
};

// Calls the ufunc with this name.
Operand Ufunc(Trace& trace, std::string_view name, Operands inputs, const UfuncOptions& options = {});

// Applies the loop of a binary ufunc to values of the dtype that it both takes and returns. It adds no guard or check.
Value ApplyLoop(std::string_view name, Value x, Value y);
// Returns whether such a loop heeds `np.errstate`.
bool MayReportFloatErrors(std::string_view name, DType dtype);

// Notes the errors that the ufunc `name` may have had while it combined inexact terms into `result`. `summary` is the
// ErrorSummary of those terms, and `how` is the ufunc's method, such as "reduce".
void NoteErrorsOfLoop(Trace& trace, std::string_view name, const char* how, Value result, Value summary);

// Returns the array of `out=`, unless that is absent or None.
std::optional<Operand> ToOut(Trace& trace, Object* out);
// Returns the mask of `where=`, unless that is absent or True.
std::optional<Operand> ToWhere(Trace& trace, Object* where);
// Converts an input of a ufunc. Unlike ToOperand, it rejects the types that have no arithmetic.
Operand ToInput(Trace& trace, Object* object);
// Returns whether the Python or NumPy number equals `value`. The answer is guarded, and is false for a value of the
// graph.
bool Equals(Trace& trace, Object* number, double value);

void AddUfuncs(ModelTable& table);

}  // namespace suture::numpy
