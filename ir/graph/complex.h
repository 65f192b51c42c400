// Expands complex arithmetic into formulas over the real and imaginary parts.
//
// The error of a result is a few ULP of its magnitude. The functions match C's in their branch cuts, and in their
// values at infinities, NaNs and signed zeros. Products and quotients use the plain formulas, as NumPy's do, and do not
// recover an infinity from NaNs. Numbers are ordered by their real parts and then by their imaginary parts.
#pragma once

#include "ir/graph/builder.h"

namespace suture {

// Applies the elementwise `op`. For a unary op, pass `a` as `b` too. The result may lack axes on which it is constant.
Value ApplyToComplex(Op op, Value a, Value b);

}  // namespace suture
