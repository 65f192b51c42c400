#include "frontend/dispatch/frame_hook.h"

#include <utility>

#include "absl/cleanup/cleanup.h"

namespace suture {

PyObject* CallWithoutDynamo(absl::FunctionRef<PyObject*()> call) {
  if (PyDict_GetItem(PyImport_GetModuleDict(), Intern("torch._dynamo")) == nullptr) return call();
  PyObject* set_callback = Import("torch._C._dynamo.eval_frame.set_eval_frame");
  const Ref callback = Ref::Checked(PyObject_CallOneArg(set_callback, Py_None));
  const absl::Cleanup restore = [&] {
    Ref error = PyErr_Occurred() != nullptr ? TakeException() : Ref();
    if (!Ref::Steal(PyObject_CallOneArg(set_callback, callback.get()))) PyErr_WriteUnraisable(set_callback);
    if (error) RestoreException(std::move(error));
  };
  return call();
}

}  // namespace suture
