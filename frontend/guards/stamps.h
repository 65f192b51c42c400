// Reads that need not be repeated while one aspect of an object is unchanged, and the stamps that tell so.
#pragma once

#include <cstdint>

#include "frontend/python/ref.h"

namespace suture {

enum class Aspect : uint8_t {
  kItems,        // Of a dict.
  kDictAddress,  // Of an instance's dict. Another dict may come to have the same.
  kClass,
  kAttributes,  // Of a class, with those that it inherits.
};

// With a key or a name as their second operand, these give null without an error if it is absent.
PyObject* ReadDictValue(PyObject* const* args, size_t count);
PyObject* ReadDictLength(PyObject* const* args, size_t count);
PyObject* ReadInstanceDict(PyObject* const* args, size_t count);
PyObject* ReadClass(PyObject* const* args, size_t count);
PyObject* ReadTypeAttribute(PyObject* const* args, size_t count);

// Stands for one aspect of one object at one time, and holds no reference. Asking it runs no Python code.
class Stamp {
 public:
  Stamp() = default;
  Stamp(Aspect aspect, PyObject* object);

  // If it is not, it is never current.
  bool is_valid() const { return object_ != nullptr; }
  bool IsCurrentFor(PyObject* object) const { return is_valid() && object == object_ && IsCurrent(); }
  // Only for a valid one, whose object is known to be alive.
  bool IsCurrent() const { return Version() == version_; }

 private:
  uint64_t Version() const {
    if (aspect_ == Aspect::kItems) return VersionOfDict(object_);
    if (aspect_ != Aspect::kDictAddress)
      return (aspect_ == Aspect::kClass ? Py_TYPE(object_) : AsType(object_))->tp_version_tag;
    PyObject** dict = _PyObject_GetDictPtr(object_);
    return dict != nullptr ? reinterpret_cast<uintptr_t>(*dict) : 0;
  }

#if PY_VERSION_HEX < 0x030C0000
  static uint64_t VersionOfDict(PyObject* dict) { return reinterpret_cast<PyDictObject*>(dict)->ma_version_tag; }
  static bool Watch(PyObject* /*dict*/) { return true; }
#else
  // A watcher counts changes and deaths by address. Dicts that share a counter only cost each other a look-up.
  static constexpr int kCounterBits = 14;
  static inline uint64_t counters_[1 << kCounterBits];
  static uint64_t& VersionOfDict(PyObject* dict) {
    return counters_[reinterpret_cast<uintptr_t>(dict) * 0x9E3779B97F4A7C15 >> (64 - kCounterBits)];
  }
  static bool Watch(PyObject* dict);
#endif

  PyObject* object_ = nullptr;
  uint64_t version_ = 0;
  Aspect aspect_ = Aspect::kItems;
};

}  // namespace suture
