#include "frontend/ops/torch/observers.h"

#include <utility>

#include "frontend/python/torch_api.h"
#include "frontend/python/versions.h"

namespace suture {

bool IsUnderDispatchMode() {
  return TensorType() != nullptr &&
         PyLong_AsLong(Ref::Checked(PyObject_CallNoArgs(Import("torch._C._len_torch_dispatch_stack"))).get()) > 0;
}

PyObject* WithoutObservers(absl::FunctionRef<PyObject*()> call) {
  const Ref suspension = Ref::Checked(PyObject_CallNoArgs(TorchPrelude("modes.suspend_observers")));
  const bool were_ignored = std::exchange(ignores_tools, true);
  Ref result = Ref::Steal(AtPythonBoundary(call));
  ignores_tools = were_ignored;
  Ref error = result ? Ref() : TakeException();
  Ref::Checked(PyObject_CallMethod(suspension.get(), "close", nullptr));
  if (error) RestoreException(std::move(error));
  return result.release();
}

}  // namespace suture
