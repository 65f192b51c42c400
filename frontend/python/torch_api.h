// Reads and makes PyTorch's tensors without linking to libtorch.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "frontend/python/prelude.h"
#include "frontend/python/strided.h"

namespace suture {

// Looks up a name such as "exits.view" in `suture._torch`.
inline PyObject* TorchSupport(std::string_view name) { return Import("suture._torch." + std::string(name)); }
// Looks up a name such as "modes.GRADIENTS" in `suture._prelude.tensors`.
inline PyObject* TorchPrelude(std::string_view name) { return Prelude("tensors." + std::string(name)); }

// Call this once PyTorch has been imported. Throws PythonError if its tensors cannot be read. Until it has succeeded,
// the rest of this file treats no object as a tensor.
void ImportTorchApi();

// Returns whether `type` is `torch.Tensor` or a subclass.
bool IsTensorType(PyTypeObject* type);
// Returns whether `type` is exactly `torch.Tensor` or `nn.Parameter`.
bool IsPlainTensorType(const PyTypeObject* type);
PyTypeObject* TensorType();
// Implements ReadStrided for tensors.
std::optional<Strided> ReadTensor(PyObject* object);
// Returns the sizes and strides of any tensor, with the kind kHandle, bytes as its elements, and no data.
Strided ReadHandle(PyObject* tensor);
bool IsFakeTensorType(const PyTypeObject* type);

// Plain tensors with one signature have the same dispatch keys, dtype, device and need of a gradient.
using TensorSignature = std::tuple<uint64_t, uint64_t, bool>;
// Returns nullopt for an instance of a subclass. Throws PythonError.
std::optional<TensorSignature> SignatureOf(PyObject* tensor);

PyObject* TorchDType(DType dtype);
std::optional<DType> DTypeOfTorch(PyObject* dtype);

// Calls `maker(shape, strides, dtype=dtype)`, or `maker(base, shape, strides, offset)` if `base` is given. On failure
// it returns null with an error set.
PyObject* MakeTensor(PyObject* maker, DType dtype, absl::Span<const int64_t> shape, absl::Span<const int64_t> strides,
                     PyObject* base, int64_t offset);

}  // namespace suture
