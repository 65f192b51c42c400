#include "frontend/ops/torch/checkpoints.h"

#include <utility>

#include "frontend/ops/torch/observers.h"
#include "frontend/python/torch_api.h"
#include "frontend/tracer/state/models.h"

namespace suture {
namespace {

// Asking PyTorch for its hooks would cost as much as a small call. But each checkpoint makes a closure that lives until
// its backward pass is over, so the reference count of that closure's code tells whether there are any.
PyObject* hook_code = nullptr;
constexpr Py_ssize_t kIdleReferences = 2;  // One is from the enclosing code, and one is from here.
PyObject* modules = nullptr;
Py_ssize_t module_count = 0;

void FindHookCode() {
  modules = PyImport_GetModuleDict();
  if (PyDict_GetItem(modules, Intern("torch.utils.checkpoint")) != nullptr) {
    ModelNewLibraries();
    if (TensorType() != nullptr) {
      Ref code = Ref::Checked(PyObject_CallNoArgs(TorchSupport("checkpoints.hook_code")));
      if (hook_code == nullptr) hook_code = code.release();
    }
  }
  module_count = PyDict_GET_SIZE(modules);
}

}  // namespace

bool MayBeCheckpointed() {
  if (is_exiting && Py_IsInitialized() == 0) return false;  // During shutdown the modules may be gone.
  if (hook_code == nullptr && (modules == nullptr || module_count != PyDict_GET_SIZE(modules))) FindHookCode();
  return hook_code != nullptr && Py_REFCNT(hook_code) > kIdleReferences;
}

PyObject* WithinCheckpointScope(absl::Span<PyObject* const> call, PyObject* keywords,
                                absl::FunctionRef<PyObject*()> body) {
  const size_t positional = call.size() - (keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0);
  const Ref scope =
      Ref::Checked(PyObject_Vectorcall(TorchSupport("checkpoints.enter"), call.data(), positional, keywords));
  if (scope.get() == Py_None) return body();
  Ref result = Ref::Steal(AtPythonBoundary([&] {
    if (GetAttribute(scope.get(), "must_be_compiled").get() != Py_True) return body();
    Ref returned;
    WithoutTools([&] { returned = Ref::Checked(body()); });
    return returned.release();
  }));
  Ref error = result ? Ref() : TakeException();
  Ref::Checked(PyObject_CallMethod(scope.get(), "leave", "O", result ? Py_True : Py_False));
  if (error) RestoreException(std::move(error));
  return result.release();
}

bool CheckpointsAllowRegion() {
  return Ref::Checked(PyObject_CallNoArgs(TorchSupport("checkpoints.allow_region"))).get() == Py_True;
}

bool RegionsHideFromModes() {
  return Ref::Checked(PyObject_CallNoArgs(TorchSupport("checkpoints.hides_regions"))).get() == Py_True;
}

Ref StopOfRecomputation() {
  const auto ask = [] { return PyObject_CallNoArgs(TorchSupport("checkpoints.stop_if_due")); };
  return Ref::Steal(AtPythonBoundary(ask)) ? Ref() : TakeException();
}

}  // namespace suture
