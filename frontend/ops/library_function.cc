#include "frontend/ops/library_function.h"

#include <algorithm>

#include "frontend/python/numpy_api.h"

namespace suture {

Ref ToNdarray(const ArrayRef& array) {
  absl::InlinedVector<npy_intp, 6> extents;
  absl::InlinedVector<npy_intp, 6> strides;
  for (int64_t extent : array.shape) extents.push_back(std::max<int64_t>(extent, 0));
  for (int64_t stride : array.strides) strides.push_back(stride * ByteSize(array.dtype));
  const bool is_empty = std::ranges::count(extents, 0) != 0;
  PyArray_Descr* descr = DescrOf(array.dtype);
  Py_INCREF(descr);
  return Ref::Checked(PyArray_NewFromDescr(&PyArray_Type, descr, static_cast<int>(extents.size()), extents.data(),
                                           is_empty ? nullptr : strides.data(), is_empty ? nullptr : array.data,
                                           array.data != nullptr && !is_empty ? NPY_ARRAY_WRITEABLE : 0, nullptr));
}

}  // namespace suture
