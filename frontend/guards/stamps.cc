#include "frontend/guards/stamps.h"

// Only this header tells where a dict keeps a value.
#if PY_VERSION_HEX < 0x030C0000
#define Py_BUILD_CORE  // NOLINT(readability-identifier-naming): the name is CPython's.
#include <internal/pycore_dict.h>
#endif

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
  // A class has no version tag between a change and its next look-up, and an instance may have no dict yet.
  if (aspect == Aspect::kItems ? !Watch(object) : version_ == 0) object_ = nullptr;
}

#if PY_VERSION_HEX < 0x030C0000
void Stamp::VouchFor(PyObject* value, Py_ssize_t& position) {
  // Searching a larger dict could cost far more than the look-ups that the stamp saves.
  constexpr Py_ssize_t kMostEntries = 4096;
  if (!is_valid() || value == nullptr) return;
  // The specialised store is never used on a dict that shares its keys, and freeing one of these values runs no code.
  if (reinterpret_cast<PyDictObject*>(object_)->ma_values != nullptr || value == Py_None || PyBool_Check(value) ||
      PyLong_CheckExact(value) || PyFloat_CheckExact(value) || PyUnicode_CheckExact(value))
    return;
  PyDictKeysObject* keys = reinterpret_cast<PyDictObject*>(object_)->ma_keys;
  const auto place = [&](Py_ssize_t at) {
    return DK_IS_UNICODE(keys) ? &DK_UNICODE_ENTRIES(keys)[at].me_value : &DK_ENTRIES(keys)[at].me_value;
  };
  if (position >= keys->dk_nentries || *place(position) != value) {
    // The same value under another key will do, since a value that the dict still has is not being freed.
    const Py_ssize_t end = std::min(keys->dk_nentries, kMostEntries);
    for (position = 0; position < end && *place(position) != value;) ++position;
    if (position == end) {
      *this = {};
      return;
    }
  }
  entries_.push_back({place(position), value});
}
#else
void Stamp::VouchFor(PyObject* /*value*/, Py_ssize_t& /*position*/) {}

bool Stamp::Watch(PyObject* dict) {
  // Before 3.13.1, `obj.attr = v` tells no watcher if the object holds its dict's values. One build of the extension
  // runs on every 3.13, so the version is that of the running interpreter.
  const bool misses_attributes = Py_Version >= 0x030D0000 && Py_Version < 0x030D0100;
  if (misses_attributes && reinterpret_cast<PyDictObject*>(dict)->ma_values != nullptr) return false;
  static const int kWatcher = PyDict_AddWatcher([](PyDict_WatchEvent, PyObject* changed, PyObject*, PyObject*) {
    ++VersionOfDict(changed);
    return 0;
  });
  // CPython allows only a few watchers, so adding ours may have failed.
  if (kWatcher >= 0 && PyDict_Watch(kWatcher, dict) == 0) return true;
  PyErr_Clear();
  return false;
}
#endif

}  // namespace suture
