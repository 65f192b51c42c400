// Declares as much of the callables that `suture.compile` and `suture.disable` return as the tracer needs to know.
#pragma once

#include "frontend/python/ref.h"

namespace suture {

enum class Wrapping : uint8_t { kCompiled, kFullgraph, kDisabled };

struct WrapperHead {
  // Only the PyObject at the start of `room` is in use, until the wrapper impersonates what it wraps (see
  // impersonation.h). The rest then has the references of `lender`, which is kept since frames may still read them.
  PyFunctionObject room;
  PyObject* lender;
  PyObject* wrapped;
  Wrapping wrapping;
};

// These are set when the module is imported. `wrapper_type` wraps functions and binds as a method does, and
// `object_wrapper_type` wraps everything else.
inline PyTypeObject* wrapper_type = nullptr;
inline PyTypeObject* object_wrapper_type = nullptr;

// A direct subclass of `object_wrapper_type` is a wrapper that also forwards special methods.
inline bool IsWrapperType(const PyTypeObject* type) {
  return type == wrapper_type || type == object_wrapper_type || type->tp_base == object_wrapper_type;
}

inline WrapperHead* AsWrapper(PyObject* object) { return reinterpret_cast<WrapperHead*>(object); }

}  // namespace suture
