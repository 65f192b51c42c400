// Offers subroutines for small library calls and for random draws. Each function sets `call.offer` if the arguments
// suit.
#pragma once

#include <string_view>

#include "frontend/ops/numpy/library/library_call.h"

namespace suture::numpy {

void OfferSearch(LibraryCall& call);
// The result must already hold a copy of the array.
void OfferSortInPlace(LibraryCall& call);
void OfferArgsort(LibraryCall& call);
void OfferMedian(LibraryCall& call);

// `gufunc` names the function of `numpy.linalg._umath_linalg` that NumPy would call, with the matrix `a` and any `b`.
void OfferLinalg(LibraryCall& call, std::string_view gufunc);

// `method` is one of `cls`, which is Generator or RandomState. `count` is the size of what it returns.
void OfferDraw(LibraryCall& call, PyTypeObject* cls, std::string_view method, const SymInt& count);

}  // namespace suture::numpy
