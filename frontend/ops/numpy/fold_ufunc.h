// Constant-folds ufuncs of scalars, so that the results agree with those for equal elements of arrays.
//
// NumPy's `log` and a kernel's may differ in the last place. If NumPy computed `np.log(10)` and a kernel `np.log(x)`,
// their quotient would not be 1 where `x` is 10. So the guards compute such a function with a kernel of one element.
#pragma once

#include <string_view>

#include "frontend/ops/numpy/call.h"

namespace suture::numpy {

// Works like FoldNumbers. `callee` is the ufunc of that name, or its operator.
Object* FoldUfunc(Trace& trace, std::string_view ufunc, PyObject* callee, const Arguments& arguments);

}  // namespace suture::numpy
