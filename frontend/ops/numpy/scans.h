// Applies a binary ufunc sequentially along axes, as `accumulate` and most ufuncs' `reduce` must.
#pragma once

#include <optional>
#include <string_view>

#include "frontend/ops/numpy/ufuncs.h"

namespace suture::numpy {

// A UfuncLoop is the inner loop of a binary ufunc whose operands and result have one dtype.
struct UfuncLoop {
  std::string_view ufunc;
  DType dtype;
};

// Returns the loop that NumPy picks to reduce or accumulate elements of dtype `given`.
UfuncLoop ResolveUfuncLoop(Trace& trace, std::string_view ufunc, DType given, std::optional<DType> requested);
// Returns the result of an empty reduction, if the ufunc has an identity.
std::optional<Value> IdentityOf(Trace& trace, const UfuncLoop& step);

// Reduces `axes` sequentially, and drops them. Without a `start`, there must be exactly one such axis, which is not
// empty, and no `mask`. `order` lists the axes of `terms` from the slowest in memory to the fastest.
Value ReduceInOrder(Trace& trace, const UfuncLoop& step, Value terms, const Axes& axes, const Axes& order,
                    std::optional<Value> start, std::optional<Value> mask);

// ReduceSegments models `ufunc.reduceat`, and AccumulateWithUfunc models `ufunc.accumulate`.
Object* ReduceSegments(Trace& trace, std::string_view ufunc, const Arguments& arguments);
Object* AccumulateWithUfunc(Trace& trace, std::string_view ufunc, const Arguments& arguments);

}  // namespace suture::numpy
