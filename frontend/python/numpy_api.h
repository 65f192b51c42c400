// Sets up NumPy's C API, and translates between NumPy's dtypes and the IR's.
#pragma once

#include <optional>

#include "frontend/python/ref.h"
#include "ir/graph/dtype.h"
#include "ir/graph/float_errors.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL suture_numpy_api
#ifndef SUTURE_DEFINES_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

namespace suture {

inline constexpr DType kNumpyDTypes[] = {DType::kBool, DType::kI8,  DType::kI16, DType::kI32, DType::kI64,
                                         DType::kU8,   DType::kU16, DType::kU32, DType::kU64, DType::kF16,
                                         DType::kF32,  DType::kF64, DType::kC64, DType::kC128};

// Throws PythonError.
void ImportNumpyApi();

inline PyArrayObject* AsNdarray(PyObject* object) { return reinterpret_cast<PyArrayObject*>(object); }
inline PyArray_Descr* AsDescr(PyObject* object) { return reinterpret_cast<PyArray_Descr*>(object); }

// Returns nullopt for a dtype that the IR lacks, or that is byte-swapped or has metadata.
std::optional<DType> DTypeOf(PyArray_Descr* descr);
// The result is never freed. NumPy has no bfloat16, so ndarrays hold its bits as uint16.
PyArray_Descr* DescrOf(DType dtype);
// Returns nullopt unless `type` is exactly one of NumPy's scalar types.
std::optional<DType> DTypeOfScalarType(PyTypeObject* type);
// Returns the default dtype if `type` is exactly `bool`, `int`, `float` or `complex`.
std::optional<DType> DTypeOfPythonType(PyTypeObject* type);

// Returns the unit of a datetime64 or timedelta64 dtype.
inline PyArray_DatetimeMetaData UnitOf(PyArray_Descr* descr) {
  return reinterpret_cast<PyArray_DatetimeDTypeMetaData*>(PyDataType_C_METADATA(descr))->meta;
}
// This is stricter than `==`, which takes `long` for `long long`, and a second for 1,000 milliseconds.
bool IsSameDType(PyArray_Descr* a, PyArray_Descr* b);

// Returns whether the type is exactly `np.memmap` or `np.recarray`.
bool IsKnownArraySubclass(const PyTypeObject* type);
// Makes `position` the next element of an `np.flatiter`, or exhausts it if there is no such element.
void MoveFlatIterator(PyObject* flat, Py_ssize_t position);

// Converts a Python number, or a NumPy scalar of `dtype`, to a value of `dtype`. An int must fit.
Scalar ToScalar(PyObject* number, DType dtype);

inline constexpr const char* kNotOfNumbers = "its dtype is not a native bool or number of up to double precision";
// Returns the reason why an array cannot be an input of a graph, or null if it can.
const char* WhyNotCompilable(PyArrayObject* array);

// ErrorModes summarises the settings of `np.errstate`.
struct ErrorModes {
  FloatErrors warned = 0;
  // The settings ask for more than warnings, or for a report of underflow, which cannot be seen in a result.
  bool are_trapped = false;
};
ErrorModes CurrentErrorModes();
// Returns the error's keyword in `np.errstate`.
inline const char* KeywordOf(FloatError error) {
  return error == FloatError::kDivideByZero ? "divide" : error == FloatError::kOverflow ? "over" : "invalid";
}

}  // namespace suture
