#include "frontend/python/autocast_cache.h"

#include <dlfcn.h>

#include <cstdint>
#include <exception>
#include <memory>

namespace suture {
namespace {

// These are the values of `c10::ScalarType` and `c10::DeviceType`.
constexpr int8_t kHalf = 5;
constexpr int8_t kBFloat16 = 15;
constexpr int8_t kCpu = 0;

// This mirrors `at::Tensor`. It needs a non-trivial destructor too, since that decides how the ABI returns it.
struct TensorHandle {
  const void* implementation;
  ~TensorHandle() {}  // NOLINT(modernize-use-equals-default)
};

template <typename Function>
Function* FindInPyTorch(const char* symbol) {
  const Ref path = Ref::Checked(PyUnicode_EncodeFSDefault(Import("torch._C.__file__")));
  void* const address = dlsym(dlopen(PyBytes_AS_STRING(path.get()), RTLD_LAZY | RTLD_NOLOAD), symbol);
  if (address == nullptr) Ref::Checked(PyErr_Format(PyExc_ImportError, "PyTorch does not export %s", symbol));
  return reinterpret_cast<Function*>(address);
}

}  // namespace

Ref CachedCast(PyObject* tensor, DType dtype) {
  static auto* const cached_cast = FindInPyTorch<TensorHandle(int8_t, const TensorHandle&, int8_t)>(
      "_ZN2at8autocast11cached_castEN3c1010ScalarTypeERKNS_6TensorENS1_10DeviceTypeE");
  static auto* const wrap = FindInPyTorch<PyObject*(const TensorHandle&)>("_Z16THPVariable_WrapRKN2at10TensorBaseE");
  static auto* const release = FindInPyTorch<int32_t(TensorHandle*)>("aoti_torch_delete_tensor_object");
  const TensorHandle source{PyLong_AsVoidPtr(GetAttribute(tensor, "_cdata").get())};
  try {
    const std::unique_ptr<TensorHandle, decltype(release)> cast(
        new TensorHandle(cached_cast(dtype == DType::kF16 ? kHalf : kBFloat16, source, kCpu)), release);
    return Ref::Checked(wrap(*cast));
  } catch (const PythonError&) {
    throw;
  } catch (const std::exception& failure) {
    return Ref::Checked(PyErr_Format(PyExc_RuntimeError, "%s", failure.what()));
  }
}

}  // namespace suture
