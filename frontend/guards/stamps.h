// A *stamp* is a version of one *aspect* of an object, such as a dict's items. While the stamp is current, the reads
// declared here would give the same results, and need not be repeated.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "frontend/python/ref.h"

namespace suture {

enum class Aspect : uint8_t {
  kItems,        // This is the contents of a dict.
  kDictAddress,  // This is the address of an instance's dict. Another dict may come to have the same address.
  kClass,
  kAttributes,  // These are the attributes of a class, including those that it inherits.
};

// The reads whose second operand is a key or a name return null without an error if it is absent.
PyObject* ReadDictValue(PyObject* const* args, size_t count);
PyObject* ReadDictLength(PyObject* const* args, size_t count);
PyObject* ReadInstanceDict(PyObject* const* args, size_t count);
PyObject* ReadClass(PyObject* const* args, size_t count);
PyObject* ReadTypeAttribute(PyObject* const* args, size_t count);

// A stamp stands for one aspect of one object at one time. It holds no reference, and checking it runs no Python code.
class Stamp {
 public:
  Stamp() = default;
  Stamp(Aspect aspect, PyObject* object);

  // An invalid stamp is never current.
  bool is_valid() const { return object_ != nullptr; }
  bool IsCurrentFor(PyObject* object) const { return is_valid() && object == object_ && IsCurrent(); }
  // The stamp must be valid, and its object must be known to be alive.
  bool IsCurrent() const { return Version() == version_ && HasItsEntries(); }

  // A stamp of a dict's items must be told of each value that the caller borrows for as long as the stamp is current.
  // `position` is a guess at where the dict has the value, and is corrected. If the stamp cannot vouch for the value,
  // it becomes invalid.
  void VouchFor(PyObject* value, Py_ssize_t& position);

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

  // CPython 3.11's specialised `obj.attr = v` frees the old value before it changes the version of the object's dict,
  // so a finalizer or another thread can find the version unchanged in between. Any dict may be made an object's
  // `__dict__`, and so the stamp also checks that the values which it vouches for are still in their places.
  struct Entry {
    PyObject* const* place;  // It lies in the dict's table, which cannot move while the version is unchanged.
    PyObject* value;
  };
  bool HasItsEntries() const {
    return std::ranges::all_of(entries_, [](Entry entry) { return *entry.place == entry.value; });
  }
  std::vector<Entry> entries_;
#else
  // A dict watcher counts changes and deallocations, in counters hashed by address. A collision only costs the other
  // dict a repeated look-up.
  static constexpr int kCounterBits = 14;
  static inline uint64_t counters_[1 << kCounterBits];
  static uint64_t& VersionOfDict(PyObject* dict) {
    return counters_[reinterpret_cast<uintptr_t>(dict) * 0x9E3779B97F4A7C15 >> (64 - kCounterBits)];
  }
  static bool Watch(PyObject* dict);
  static bool HasItsEntries() { return true; }
#endif

  PyObject* object_ = nullptr;
  uint64_t version_ = 0;
  Aspect aspect_ = Aspect::kItems;
};

}  // namespace suture
