#include "frontend/python/saved_tensor_hooks.h"

#include "absl/cleanup/cleanup.h"
#include "frontend/python/shutdown.h"
#include "frontend/python/torch_api.h"

namespace suture {
namespace {

// Returns the innermost hook that unpacks tensors, or null if there is none.
Ref UnpackHook() {
  static PyObject* top_hooks = nullptr;
  if (TensorType() == nullptr || (is_exiting && Py_IsInitialized() == 0)) return {};
  if (top_hooks == nullptr) top_hooks = Import("torch._C._autograd._top_saved_tensors_default_hooks");
  const Ref hooks = Ref::Checked(PyObject_CallOneArg(top_hooks, Py_False));
  return hooks.get() == Py_None ? Ref() : Ref::Checked(PySequence_GetItem(hooks.get(), 1));
}

bool IsOfScope(const Ref& hook) { return hook && hook.get() == TorchSupport("checkpoints.Saved.take"); }

}  // namespace

bool HasSavedTensorHooks() { return static_cast<bool>(UnpackHook()); }

bool IsInCheckpointScope() { return IsOfScope(UnpackHook()); }

bool HookPolicy::Allows(bool minds_errors) {
  if (const Ref hook = UnpackHook(); !hook || IsOfScope(hook)) return true;
  if (!policy_) policy_ = Ref::Checked(PyObject_CallNoArgs(TorchSupport("hooks.Policy")));
  const Ref policy = policy_;
  return Ref::Checked(PyObject_CallMethod(policy.get(), "allows", "O", minds_errors ? Py_True : Py_False)).get() ==
         Py_True;
}

void WithoutSavedTensorHooks(absl::FunctionRef<void()> action) {
  if (!HasSavedTensorHooks()) return action();
  PyObject* keep = Import("torch.Tensor.detach");
  PyObject* push = Import("torch._C._autograd._push_saved_tensors_default_hooks");
  PyObject* pop = Import("torch._C._autograd._pop_saved_tensors_default_hooks");
  Ref::Checked(PyObject_CallFunctionObjArgs(push, keep, keep, nullptr));
  const absl::Cleanup restore = [&] {
    ParkIfEnded();
    Ref error = PyErr_Occurred() != nullptr ? TakeException() : Ref();
    Py_XDECREF(PyObject_CallNoArgs(pop));
    if (error) RestoreException(std::move(error));
  };
  action();
}

}  // namespace suture
