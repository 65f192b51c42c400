// Reads of a dict that need not be repeated while the dict is unchanged.
#pragma once

#include <cstdint>

#include "frontend/python/ref.h"

namespace suture {

// The operands are a dict and a key. Null without an error if the key is absent.
PyObject* ReadDictValue(PyObject* const* args, size_t count);
PyObject* ReadDictLength(PyObject* const* args, size_t count);

// Stands for the contents of one dict at one time, and holds no reference.
class DictStamp {
 public:
  DictStamp() = default;
  explicit DictStamp(PyObject* dict);

  bool IsCurrentFor(PyObject* dict) const { return dict == dict_ && VersionOf(dict) == version_; }

 private:
#if PY_VERSION_HEX < 0x030C0000
  static uint64_t VersionOf(PyObject* dict) { return reinterpret_cast<PyDictObject*>(dict)->ma_version_tag; }
#else
  // A watcher counts changes and deaths by address. Dicts that share a counter only cost each other a look-up.
  static constexpr int kCounterBits = 14;
  static inline uint64_t counters_[1 << kCounterBits];
  static uint64_t& VersionOf(PyObject* dict) {
    return counters_[reinterpret_cast<uintptr_t>(dict) * 0x9E3779B97F4A7C15 >> (64 - kCounterBits)];
  }
#endif

  PyObject* dict_ = nullptr;
  uint64_t version_ = 0;
};

}  // namespace suture
