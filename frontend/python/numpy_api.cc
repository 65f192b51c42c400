#define SUTURE_DEFINES_NUMPY_API
#include "frontend/python/numpy_api.h"

#include <algorithm>
#include <iterator>

#include "frontend/python/containers.h"

namespace suture {
namespace {

constexpr int kTypeNumbers[] = {NPY_BOOL,   NPY_INT8,    NPY_INT16,   NPY_INT32,     NPY_INT64,
                                NPY_UINT8,  NPY_UINT16,  NPY_UINT32,  NPY_UINT64,    NPY_FLOAT16,
                                NPY_UINT16, NPY_FLOAT32, NPY_FLOAT64, NPY_COMPLEX64, NPY_COMPLEX128};
constexpr int kMostAxes = 32;

PyArray_Descr* descriptors[std::size(kAllDTypes)];
std::optional<DType> by_type_number[NPY_NTYPES_LEGACY];
PyTypeObject* known_subclasses[2];

// NumPy keeps its error state, an immutable capsule, in a context variable.
struct ErrorState {
  PyObject* variable = nullptr;
  PyObject* read = nullptr;
  PyObject* last_capsule = nullptr;
  ErrorModes last_modes;
} error_state;

ErrorModes ReadErrorModes() {
  const Ref modes = Ref::Steal(PyObject_CallNoArgs(error_state.read));
  if (!modes) PyErr_Clear();
  const auto is = [&](const char* error, const char* wanted) {
    PyObject* mode = modes ? PyDict_GetItemString(modes.get(), error) : nullptr;
    return mode != nullptr && PyUnicode_CompareWithASCIIString(mode, wanted) == 0;
  };
  ErrorModes found{.are_trapped = !is("under", "ignore")};
  for (FloatError error : kFloatErrors) {
    const bool warns = is(KeywordOf(error), "warn");
    found.warned |= warns ? BitOf(error) : 0;
    found.are_trapped |= !warns && !is(KeywordOf(error), "ignore");
  }
  return found;
}

}  // namespace

void ImportNumpyApi() {
  if (_import_array() < 0) throw PythonError();
  for (size_t i = 0; i < std::size(descriptors); ++i) descriptors[i] = PyArray_DescrFromType(kTypeNumbers[i]);
  for (DType dtype : kNumpyDTypes) by_type_number[DescrOf(dtype)->type_num] = dtype;
  known_subclasses[0] = AsType(Import("numpy.memmap"));
  known_subclasses[1] = AsType(Import("numpy.recarray"));
  error_state.variable = Import("numpy._core._multiarray_umath._extobj_contextvar");
  error_state.read = Import("numpy._core._multiarray_umath._get_extobj_dict");
}

std::optional<DType> DTypeOf(PyArray_Descr* descr) {
  const std::optional<DType> dtype =
      descr->type_num >= 0 && descr->type_num < NPY_NTYPES_LEGACY ? by_type_number[descr->type_num] : std::nullopt;
  if (!dtype || descr == DescrOf(*dtype)) return dtype;
  const bool plain =
      PyArray_ISNBO(descr->byteorder) && PyDataType_METADATA(descr) == nullptr && !PyDataType_HASFIELDS(descr);
  return plain ? dtype : std::nullopt;
}

PyArray_Descr* DescrOf(DType dtype) { return descriptors[static_cast<int>(dtype)]; }

std::optional<DType> DTypeOfScalarType(PyTypeObject* type) {
  for (DType dtype : kNumpyDTypes) {
    if (DescrOf(dtype)->typeobj == type) return dtype;
  }
  return std::nullopt;
}

std::optional<DType> DTypeOfPythonType(PyTypeObject* type) {
  if (type == &PyBool_Type) return DType::kBool;
  if (type == &PyLong_Type) return DType::kI64;
  if (type == &PyFloat_Type) return DType::kF64;
  return type == &PyComplex_Type ? std::optional(DType::kC128) : std::nullopt;
}

bool IsSameDType(PyArray_Descr* a, PyArray_Descr* b) {
  if (a == b) return true;
  if (a->typeobj != b->typeobj || PyDataType_FLAGS(a) != PyDataType_FLAGS(b) ||
      (PyDataType_METADATA(a) == nullptr) != (PyDataType_METADATA(b) == nullptr) || PyArray_EquivTypes(a, b) == 0)
    return false;
  if (PyDataType_ISDATETIME(a)) return UnitOf(a).base == UnitOf(b).base && UnitOf(a).num == UnitOf(b).num;
  if (PyDataType_HASSUBARRAY(a) && PyDataType_HASSUBARRAY(b))
    return IsSameDType(PyDataType_SUBARRAY(a)->base, PyDataType_SUBARRAY(b)->base);
  if (!PyDataType_HASFIELDS(a) || !PyDataType_HASFIELDS(b)) return PyDataType_HASFIELDS(a) == PyDataType_HASFIELDS(b);
  return std::ranges::all_of(ItemsOf(PyDataType_NAMES(a)), [&](PyObject* name) {
    PyObject* ours = PyDict_GetItem(PyDataType_FIELDS(a), name);
    PyObject* theirs = PyDict_GetItem(PyDataType_FIELDS(b), name);
    return ours != nullptr && theirs != nullptr && IsSameDType(AsDescr(ItemsOf(ours)[0]), AsDescr(ItemsOf(theirs)[0]));
  });
}

bool IsKnownArraySubclass(const PyTypeObject* type) { return std::ranges::count(known_subclasses, type) != 0; }

void MoveFlatIterator(PyObject* flat, Py_ssize_t position) {
  auto* iterator = reinterpret_cast<PyArrayIterObject*>(flat);
  if (position >= 0 && position < iterator->size) {
    PyArray_ITER_GOTO1D(iterator, position);
  } else {
    iterator->index = iterator->size;
  }
}

Scalar ToScalar(PyObject* number, DType dtype) {
  if (PyFloat_Check(number)) return Scalar::FromFloat(dtype, PyFloat_AS_DOUBLE(number));
  if (PyLong_Check(number)) return Scalar::FromInt(dtype, static_cast<int64_t>(PyLong_AsUnsignedLongLongMask(number)));
  if (PyComplex_Check(number)) {
    return Scalar::FromComplex(dtype, PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number));
  }
  ElementBytes bytes{};
  PyArray_ScalarAsCtype(number, &bytes);
  return Scalar::Load(dtype, &bytes);
}

const char* WhyNotCompilable(PyArrayObject* array) {
  if (!DTypeOf(PyArray_DESCR(array))) return kNotOfNumbers;
  if (PyArray_NDIM(array) > kMostAxes) return "it has more than 32 axes";
  // Only the strides matter, since no kernel needs aligned addresses. The first element may lie anywhere, as in an
  // array that was unpickled in place.
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    if (PyArray_DIM(array, axis) > 1 && PyArray_STRIDE(array, axis) % PyArray_ITEMSIZE(array) != 0)
      return "its strides are not whole elements";
  }
  return nullptr;
}

ErrorModes CurrentErrorModes() {
  PyObject* capsule = nullptr;
  if (PyContextVar_Get(error_state.variable, nullptr, &capsule) < 0) PyErr_Clear();
  if (capsule != error_state.last_capsule) error_state.last_modes = ReadErrorModes();
  Py_XSETREF(error_state.last_capsule, capsule);
  return error_state.last_modes;
}

}  // namespace suture
