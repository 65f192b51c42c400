// Computes with datetime64 and timedelta64, as counts of a unit of which the lowest means NaT, "not a time".
//
// Where NumPy would warn, or its result depends on its version, as it does for overflow, a check takes a side exit.
#pragma once

#include <string_view>

#include "frontend/ops/numpy/guises/guise.h"

namespace suture::numpy {

// Takes a side exit if any element is NaT.
void ExpectNoNaT(Trace& trace, const Guise& time);
// Takes a side exit unless every partial sum of the elements is a time.
void ExpectSummable(Trace& trace, const Guise& time);

// Returns the counts of a time in the unit of `target`, rounded down.
Value ReadTime(Trace& trace, const Guise& time, PyArray_Descr* target);
// Returns the carrier if it counts in that unit already, and otherwise a new one.
Object* InUnitOf(Trace& trace, const Guise& time, PyArray_Descr* target);

// Applies a ufunc to times and numbers, and returns the carrier of a result of dtype `result`.
Operand TimeUfunc(Trace& trace, std::string_view ufunc, const Objects& inputs, PyArray_Descr* result);

}  // namespace suture::numpy
