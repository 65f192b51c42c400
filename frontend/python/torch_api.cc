#include "frontend/python/torch_api.h"

#include <cstddef>
#include <cstring>
#include <iterator>

namespace suture {
namespace {

constexpr int kMostTensorAxes = 32;

// These are the parts of DLPack's C exchange interface, version 1, that are used here.
struct DlTensor {
  char* data;
  int32_t device_type;
  int32_t device;
  int32_t rank;
  uint8_t type_code;
  uint8_t type_bits;
  uint16_t type_lanes;
  const int64_t* shape;
  const int64_t* strides;
  uint64_t byte_offset;
};
struct DlExchange {
  uint32_t major_version;
  uint32_t minor_version;
  const void* unused[4];
  int (*read)(void* object, DlTensor* tensor);
};
constexpr int kDlCodes = 7;
constexpr int kWidestElement = 16;

int DlCodeOf(DType dtype) {
  if (dtype == DType::kBF16) return 4;
  return dtype == DType::kBool ? 6 : IsComplex(dtype) ? 5 : IsFloat(dtype) ? 2 : IsUnsigned(dtype) ? 1 : 0;
}

// These fields of a `TensorImpl` begin at `sizes_offset`.
struct TensorFields {
  static constexpr int64_t kMostInlineAxes = 5;

  int64_t rank;
  union {
    const int64_t* outside;  // This has the sizes and then the strides, if there are more axes.
    int64_t inside[2 * kMostInlineAxes];
  };
  int64_t storage_offset;
  int64_t element_count;
  uint64_t dtype_and_device : 40;
};

struct Api {
  PyTypeObject* base = nullptr;
  PyTypeObject* tensor = nullptr;
  PyTypeObject* parameter = nullptr;
  PyTypeObject* fake = nullptr;
  PyObject* requires_grad = nullptr;
  const DlExchange* exchange = nullptr;
  // These locate the fields that DLPack does not expose, or not for every device: see `_torch/layout.py`.
  unsigned long long implementation_offset = 0;
  unsigned long long keys_offset = 0;
  unsigned long long sizes_offset = 0;
  unsigned long long plain_keys = 0;
  unsigned long long inference_keys = 0;
  PyObject* dtypes[std::size(kAllDTypes)] = {};
  std::optional<DType> by_code_and_size[kDlCodes][kWidestElement + 1];
  PyObject* dtype_keyword = nullptr;
} api;

template <typename T>
T FieldAt(const void* object, size_t offset) {
  T field;
  std::memcpy(static_cast<void*>(&field), static_cast<const std::byte*>(object) + offset, sizeof(field));
  return field;
}

const TensorFields& FieldsOf(PyObject* tensor) {
  const auto* implementation = FieldAt<const std::byte*>(tensor, api.implementation_offset);
  return *reinterpret_cast<const TensorFields*>(implementation + api.sizes_offset);
}

uint64_t KeysOf(PyObject* tensor) {
  return FieldAt<uint64_t>(FieldAt<const void*>(tensor, api.implementation_offset), api.keys_offset);
}

// DLPack describes integers that are narrower than a byte as bytes, so the tensor itself must be asked.
bool HasDType(PyObject* tensor, DType dtype) {
  static PyObject* const kName = Intern("dtype");
  const Ref own = Ref::Steal(PyObject_GetAttr(tensor, kName));
  if (!own) PyErr_Clear();
  return own.get() == TorchDType(dtype);
}

Ref TupleOf(absl::Span<const int64_t> values) {
  Ref tuple = Ref::Steal(PyTuple_New(std::ssize(values)));
  for (Py_ssize_t i = 0; tuple && i < std::ssize(values); ++i) {
    PyObject* item = PyLong_FromLongLong(values[i]);
    if (item == nullptr) return {};
    PyTuple_SET_ITEM(tuple.get(), i, item);
  }
  return tuple;
}

}  // namespace

void ImportTorchApi() {
  const Ref module = Ref::Checked(PyImport_ImportModule("suture._torch.layout"));
  const Ref layout = Ref::Checked(PyObject_CallMethod(module.get(), "find", nullptr));
  Api found;
  PyObject* capsule = nullptr;
  if (PyArg_ParseTuple(layout.get(), "OKKKKK", &capsule, &found.implementation_offset, &found.keys_offset,
                       &found.sizes_offset, &found.plain_keys, &found.inference_keys) == 0)
    throw PythonError();
  found.exchange = static_cast<const DlExchange*>(PyCapsule_GetPointer(capsule, "dlpack_exchange_api"));
  if (found.exchange == nullptr) throw PythonError();
  if (found.exchange->major_version != 1 || found.exchange->read == nullptr) {
    PyErr_SetString(PyExc_ImportError, "PyTorch does not offer version 1 of DLPack's exchange interface");
    throw PythonError();
  }
  found.base = AsType(Import("torch._C.TensorBase"));
  found.tensor = AsType(Import("torch.Tensor"));
  found.parameter = AsType(Import("torch.nn.Parameter"));
  found.fake = AsType(Import("torch._subclasses.FakeTensor"));
  found.requires_grad = Import("torch._C.TensorBase.requires_grad");
  for (DType dtype : kAllDTypes) {
    found.dtypes[static_cast<int>(dtype)] = Import("torch." + std::string(LongName(dtype)));
    found.by_code_and_size[DlCodeOf(dtype)][ByteSize(dtype)] = dtype;
  }
  found.dtype_keyword = Ref::Checked(PyTuple_Pack(1, Intern("dtype"))).release();
  api = found;
}

bool IsTensorType(PyTypeObject* type) { return api.base != nullptr && PyType_IsSubtype(type, api.base) != 0; }
bool IsPlainTensorType(const PyTypeObject* type) { return type == api.tensor || type == api.parameter; }
PyTypeObject* TensorType() { return api.tensor; }

std::optional<Strided> ReadTensor(PyObject* object) {
  if (!IsPlainTensorType(Py_TYPE(object))) return std::nullopt;
  const uint64_t keys = KeysOf(object);
  if (keys != api.plain_keys && keys != api.inference_keys) return std::nullopt;
  DlTensor tensor;
  if (api.exchange->read(object, &tensor) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const int bytes = tensor.type_bits / 8;
  if (tensor.type_code >= kDlCodes || bytes > kWidestElement || tensor.type_lanes != 1 || tensor.rank > kMostTensorAxes)
    return std::nullopt;
  const std::optional<DType> dtype = api.by_code_and_size[tensor.type_code][bytes];
  if (!dtype || (IsInteger(*dtype) && bytes == 1 && !HasDType(object, *dtype))) return std::nullopt;
  const Strided strided{keys == api.plain_keys ? ArrayKind::kTensor : ArrayKind::kInferenceTensor,
                        *dtype,
                        true,
                        tensor.data + tensor.byte_offset,
                        absl::MakeConstSpan(tensor.shape, tensor.rank),
                        tensor.strides,
                        bytes};
  // Weights that are mapped from a file may start at any byte. Kernels allow that, except for complex elements.
  const bool is_aligned = (reinterpret_cast<uintptr_t>(strided.data) & (bytes - 1)) == 0;
  const bool is_usable = tensor.data != nullptr && (is_aligned || !IsComplex(*dtype));
  return is_usable || strided.is_empty() ? std::optional(strided) : std::nullopt;
}

Strided ReadHandle(PyObject* tensor) {
  const TensorFields& fields = FieldsOf(tensor);
  const bool is_inline = fields.rank <= TensorFields::kMostInlineAxes;
  const int64_t* sizes = is_inline ? fields.inside : fields.outside;
  const int64_t* strides = sizes + (is_inline ? TensorFields::kMostInlineAxes : fields.rank);
  return {ArrayKind::kHandle, DType::kU8, true, nullptr, absl::MakeConstSpan(sizes, fields.rank), strides, 1};
}

bool IsFakeTensorType(const PyTypeObject* type) { return type == api.fake; }

std::optional<TensorSignature> SignatureOf(PyObject* tensor) {
  if (!IsPlainTensorType(Py_TYPE(tensor))) return std::nullopt;
  const Ref needs_gradient = Ref::Checked(Py_TYPE(api.requires_grad)->tp_descr_get(api.requires_grad, tensor, nullptr));
  return TensorSignature(KeysOf(tensor), uint64_t{FieldsOf(tensor).dtype_and_device}, needs_gradient.get() == Py_True);
}

PyObject* TorchDType(DType dtype) { return api.dtypes[static_cast<int>(dtype)]; }

std::optional<DType> DTypeOfTorch(PyObject* dtype) {
  const auto* found = std::ranges::find(api.dtypes, dtype);
  return found != std::end(api.dtypes) ? std::optional(kAllDTypes[found - api.dtypes]) : std::nullopt;
}

PyObject* MakeTensor(PyObject* maker, DType dtype, absl::Span<const int64_t> shape, absl::Span<const int64_t> strides,
                     PyObject* base, int64_t offset) {
  const Ref extents = TupleOf(shape);
  const Ref steps = TupleOf(strides);
  if (!extents || !steps) return nullptr;
  if (base != nullptr)
    return PyObject_CallFunction(maker, "OOOL", base, extents.get(), steps.get(), static_cast<long long>(offset));
  PyObject* const arguments[] = {extents.get(), steps.get(), TorchDType(dtype)};
  return PyObject_Vectorcall(maker, arguments, 2, api.dtype_keyword);
}

}  // namespace suture
