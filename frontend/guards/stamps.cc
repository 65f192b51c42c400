#include "frontend/guards/stamps.h"

namespace suture {

using Args = PyObject* const*;

PyObject* ReadDictValue(Args args, size_t) { return Py_XNewRef(PyDict_GetItemWithError(args[0], args[1])); }
PyObject* ReadDictLength(Args args, size_t) { return PyLong_FromSsize_t(PyDict_Size(args[0])); }
PyObject* ReadInstanceDict(Args args, size_t) { return PyObject_GenericGetDict(args[0], nullptr); }
PyObject* ReadClass(Args args, size_t) { return Py_NewRef(Py_TYPE(args[0])); }
PyObject* ReadTypeAttribute(Args args, size_t) { return Py_XNewRef(_PyType_Lookup(AsType(args[0]), args[1])); }

Stamp::Stamp(Aspect aspect, PyObject* object) : object_(object), aspect_(aspect) {
  if (object == nullptr) return;
  version_ = Version();
  // A class has no tag from a change until its next look-up, and an instance may have no dict yet.
  if (aspect == Aspect::kItems ? !Watch(object) : version_ == 0) object_ = nullptr;
}

#if PY_VERSION_HEX >= 0x030C0000
bool Stamp::Watch(PyObject* dict) {
  static const int kWatcher = PyDict_AddWatcher([](PyDict_WatchEvent, PyObject* changed, PyObject*, PyObject*) {
    ++VersionOfDict(changed);
    return 0;
  });
  // There are only a few watchers to be had.
  if (kWatcher >= 0 && PyDict_Watch(kWatcher, dict) == 0) return true;
  PyErr_Clear();
  return false;
}
#endif

}  // namespace suture
