// Reading and making PyTorch's tensors, with no link to libtorch.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "frontend/python/prelude.h"
#include "frontend/python/strided.h"

namespace suture {

// Looks up a name such as "exits.view" in `suture._torch`.
inline PyObject* TorchSupport(std::string_view name) { return Import("suture._torch." + std::string(name)); }
// Looks up a name such as "modes.GRADIENTS" in `suture._prelude.tensors`.
inline PyObject* TorchPrelude(std::string_view name) { return Prelude("tensors." + std::string(name)); }

// Call once PyTorch has been imported. Throws PythonError if its tensors cannot be read. Until it has succeeded, the
// rest of this file takes no object for a tensor.
void ImportTorchApi();

// `torch.Tensor` or a subclass.
bool IsTensorType(PyTypeObject* type);
// Exactly `torch.Tensor` or `nn.Parameter`.
bool IsPlainTensorType(const PyTypeObject* type);
PyTypeObject* TensorType();
// As ReadStrided.
std::optional<Strided> ReadTensor(PyObject* object);

PyObject* TorchDType(DType dtype);
std::optional<DType> DTypeOfTorch(PyObject* dtype);

// `maker(shape, strides, dtype=dtype)`, or with a `base`, `maker(base, shape, strides, offset)`. Null with an error
// set.
PyObject* MakeTensor(PyObject* maker, DType dtype, absl::Span<const int64_t> shape, absl::Span<const int64_t> strides,
                     PyObject* base, int64_t offset);

}  // namespace suture
