#include "frontend/ops/torch/observers.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "frontend/python/torch_api.h"
#include "frontend/python/versions.h"

namespace suture {
namespace {

// The prelude's function `suspend` returns an `ExitStack`, which must be closed.
void CallDuring(const char* suspend, absl::FunctionRef<void()> call) {
  const Ref suspension = Ref::Checked(PyObject_CallNoArgs(TorchPrelude(suspend)));
  Ref error = AtPythonBoundary([&] { return call(), Py_None; }) != nullptr ? Ref() : TakeException();
  Ref::Checked(PyObject_CallMethod(suspension.get(), "close", nullptr));
  if (!error) return;
  RestoreException(std::move(error));
  throw PythonError();
}

}  // namespace

bool IsUnderDispatchMode() {
  return TensorType() != nullptr &&
         PyLong_AsLong(Ref::Checked(PyObject_CallNoArgs(Import("torch._C._len_torch_dispatch_stack"))).get()) > 0;
}

void WithoutTools(absl::FunctionRef<void()> call) {
  const absl::Cleanup restore = [were_ignored = std::exchange(ignores_tools, true)] { ignores_tools = were_ignored; };
  CallDuring("modes.suspend_module_trackers", call);
}

void WithoutModes(absl::FunctionRef<void()> call) { CallDuring("modes.suspend_modes", call); }

}  // namespace suture
