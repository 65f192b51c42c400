// Models the functions of `math` and `cmath` on floats that the graph computes, with CPython's own bits. Where CPython
// would raise, or has a special case, a check takes a side exit. `_prelude/integers.py` has the functions on ints.
#pragma once

#include <functional>
#include <optional>

#include "frontend/tracer/state/models.h"

namespace suture {

using Values = absl::Span<const Value>;

// Returns whether only the graph knows the value of a number or an array.
bool IsData(Trace& trace, Object* object);
// Returns the value of a Python number, a NumPy scalar or an array of rank 0.
std::optional<Value> ScalarValue(Trace& trace, Object* object);

// Makes a model for `count` real numbers, of which the graph computes at least one. `function` gets them as f64.
Model OnReals(size_t count, std::function<Object*(Trace&, Values)> function);
// Makes a model for one number that the graph computes. `function` gets it as c128.
Model OnComplex(std::function<Object*(Trace&, Value)> function);

void AddMathModels(ModelTable& table);

}  // namespace suture
