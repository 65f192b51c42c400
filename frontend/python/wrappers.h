// The callables that `suture.compile` and `suture.disable` return, as far as the tracer needs to know them.
#pragma once

#include "frontend/python/ref.h"

namespace suture {

enum class Wrapping : uint8_t { kCompiled, kStrict, kDisabled };

struct WrapperHead {
  PyObject_HEAD PyObject* wrapped;
  Wrapping wrapping;
};

// Set when the module is imported. The first wraps functions, and binds as a method does; the second wraps all else.
inline PyTypeObject* wrapper_type = nullptr;
inline PyTypeObject* object_wrapper_type = nullptr;

// A direct subclass of the second passes on special methods.
inline bool IsWrapperType(const PyTypeObject* type) {
  return type == wrapper_type || type == object_wrapper_type || type->tp_base == object_wrapper_type;
}

inline WrapperHead* AsWrapper(PyObject* object) { return reinterpret_cast<WrapperHead*>(object); }

}  // namespace suture
