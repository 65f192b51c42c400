#include "frontend/guards/dict_stamps.h"

namespace suture {

PyObject* ReadDictValue(PyObject* const* args, size_t) { return Py_XNewRef(PyDict_GetItemWithError(args[0], args[1])); }
PyObject* ReadDictLength(PyObject* const* args, size_t) { return PyLong_FromSsize_t(PyDict_Size(args[0])); }

DictStamp::DictStamp(PyObject* dict) {
#if PY_VERSION_HEX >= 0x030C0000
  static const int kWatcher = PyDict_AddWatcher([](PyDict_WatchEvent, PyObject* changed, PyObject*, PyObject*) {
    ++VersionOf(changed);
    return 0;
  });
  // There are only a few watchers to be had. Without one, no stamp is ever current.
  if (kWatcher < 0 || PyDict_Watch(kWatcher, dict) < 0) {
    PyErr_Clear();
    return;
  }
#endif
  dict_ = dict;
  version_ = VersionOf(dict);
}

}  // namespace suture
