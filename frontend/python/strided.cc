#include "frontend/python/strided.h"

#include "frontend/python/numpy_api.h"
#include "frontend/python/torch_api.h"

namespace suture {

std::optional<Strided> ReadStrided(PyObject* object) {
  if (object == nullptr) return std::nullopt;
  if (!PyArray_CheckExact(object)) return ReadTensor(object);
  PyArrayObject* array = AsNdarray(object);
  const std::optional<DType> dtype = DTypeOf(PyArray_DESCR(array));
  if (!dtype || (!PyArray_ISALIGNED(array) && WhyNotCompilable(array) != nullptr)) return std::nullopt;
  return Strided{ArrayKind::kNdarray,
                 *dtype,
                 PyArray_ISWRITEABLE(array) != 0,
                 PyArray_BYTES(array),
                 absl::MakeConstSpan(PyArray_DIMS(array), PyArray_NDIM(array)),
                 PyArray_STRIDES(array),
                 1};
}

char* DataOf(PyObject* array) {
  return PyArray_CheckExact(array) ? PyArray_BYTES(AsNdarray(array)) : StridedOf(array).data;
}

Strided StridedOf(PyObject* array) {
  if (const std::optional<Strided> strided = ReadStrided(array)) return *strided;
  PyErr_SetString(PyExc_RuntimeError, "an array has changed its kind while suture was using it");
  throw PythonError();
}

}  // namespace suture
