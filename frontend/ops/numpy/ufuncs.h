// Ufuncs. NumPy chooses the dtypes of the loop, and a formula over the IR's primitives stands for its body.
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
  std::optional<Operand> where;  // Only with `out`.
  std::string casting = "same_kind";
  // What a warning calls it, if the program itself has asked for this operation. "scalar " before a name stands for the
  // arithmetic of NumPy's scalars, which also reports the overflow of integers.
  std::string called_as;
  FloatErrors reported = kAllFloatErrors;  // The function that has called the ufunc ignores the others.
};

// Calls the ufunc with this name.
Operand Ufunc(Trace& trace, std::string_view name, Operands inputs, const UfuncOptions& options = {});

// The loop of a binary ufunc, on values of the dtype that it both takes and gives. It adds no guard or check.
Value ApplyLoop(std::string_view name, Value x, Value y);
// Whether such a loop heeds `np.errstate`.
bool MayReportFloatErrors(std::string_view name, DType dtype);

// This notes the errors that the ufunc `name` may have had while it combined inexact terms with this Summary into
// `result`. `how` is the method of the ufunc that has done so, such as "reduce".
void NoteErrorsOfLoop(Trace& trace, std::string_view name, const char* how, Value result, Value summary);

// The array of `out=`, unless it is absent or None.
std::optional<Operand> ToOut(Trace& trace, Object* out);
// The mask of `where=`, unless it is absent or True.
std::optional<Operand> ToWhere(Trace& trace, Object* where);
// An input of a ufunc. Unlike ToOperand, it rejects what arithmetic is not defined for.
Operand ToInput(Trace& trace, Object* object);
// Whether the Python or NumPy number equals `value`, which is guarded.
bool Equals(Trace& trace, Object* number, double value);

void AddUfuncs(ModelTable& table);

}  // namespace suture::numpy
