// Applies operators, subscripts, ufuncs and attributes to guises (see guise.h).
#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "frontend/ops/numpy/guises/guise.h"

namespace suture::numpy {

// Works like Apply, but returns null unless an operand is a guise. `ufunc` names the one behind an operator.
Object* ApplyToGuises(Trace& trace, Operation operation, std::string_view ufunc, const Objects& operands);
// Traces a call of an elementwise function, of which some input is a guise. `call` makes the real call on made-up
// inputs, and `on_numbers` traces it on plain ones.
Object* ComputeWithGuises(Trace& trace, std::string_view ufunc, const Objects& inputs,
                          absl::FunctionRef<PyObject*(PyObject* const*, size_t)> call,
                          absl::FunctionRef<Object*(const Objects&)> on_numbers);
// Returns null for an attribute that is not modelled.
Object* AttributeOfGuise(Trace& trace, const Guise& guise, std::string_view name);

// Lets the models of functions and methods take guises.
void AddGuises(ModelTable& table);

}  // namespace suture::numpy
