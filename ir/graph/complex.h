// Complex arithmetic as formulas over the real and imaginary parts.
//
// The error of a result is a few ULP of its magnitude. Functions have the branch cuts of C's, and their values at
// infinities, NaNs and signed zeros. Products and quotients are plain formulas, as NumPy's are, and do not recover an
// infinity from NaNs. Numbers are ordered by their real parts and then by their imaginary parts.
#pragma once

#include "ir/graph/builder.h"

namespace suture {

// The elementwise `op`. With one operand, `b` is `a`. The result may lack axes along which it does not vary.
Value ApplyToComplex(Op op, Value a, Value b);

}  // namespace suture
