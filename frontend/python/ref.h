// Provides owned references to Python objects, and basic helpers for the C API. Everything in frontend/ runs with the
// GIL unless it says otherwise.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <exception>
#include <new>
#include <string>
#include <string_view>
#include <utility>

namespace suture {

// This is thrown with Python's error indicator set.
struct PythonError : std::exception {
  const char* what() const noexcept override { return "a Python exception"; }
};

// At exit, CPython ends a daemon thread that asks for the GIL by unwinding its stack, which runs destructors without
// the GIL. Any destructor that touches Python first calls ParkIfEnded, which *parks* such a thread: it sleeps for good.
inline bool is_exiting = false;
void ParkUnlessHoldingGil();
inline void ParkIfEnded() {
  if (is_exiting) [[unlikely]]
    ParkUnlessHoldingGil();
}

class Ref {
 public:
  Ref() = default;
  static Ref Steal(PyObject* object) { return Ref(object); }
  static Ref Borrow(PyObject* object) { return Ref(Py_XNewRef(object)); }
  // Steals the result of a call that returns null on error, and throws PythonError if it is null.
  static Ref Checked(PyObject* object) {
    if (object == nullptr) throw PythonError();
    return Ref(object);
  }

  Ref(const Ref& other) : object_(Py_XNewRef(other.object_)) {}
  Ref(Ref&& other) noexcept : object_(other.release()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ == nullptr) return;
    ParkIfEnded();
    Py_DECREF(object_);
  }

  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  explicit Ref(PyObject* object) : object_(object) {}
  PyObject* object_ = nullptr;
};

template <typename T>
PyObject* AsObject(T* object) {
  return reinterpret_cast<PyObject*>(object);
}
inline PyTypeObject* AsType(PyObject* object) { return reinterpret_cast<PyTypeObject*>(object); }

// A Native works on real objects. It borrows its arguments, and returns a new reference or null with an error set.
using Native = PyObject* (*)(PyObject* const* args, size_t count);

// GetAttribute, Import and Intern throw PythonError.
Ref GetAttribute(PyObject* object, const char* name);
// Returns the object at a dotted path such as "numpy.ndarray.sum", whose first part is a module. It is never freed.
PyObject* Import(std::string_view path);
// Returns an interned string, which is never freed.
PyObject* Intern(std::string_view text);

// ToUtf8 and Describe make text for messages. They run no user code, and fail only if a signal handler raises.
std::string ToUtf8(PyObject* text);
std::string Describe(PyObject* object);

// Runs `body` for a caller that knows no C++ exceptions, and turns those into Python errors. `body` returns a new
// reference, or null with an error set.
template <typename Body>
PyObject* AtPythonBoundary(Body body) {
  try {
    return body();
  } catch (const PythonError&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
}

// TakeException moves the current exception out of the error indicator, and RestoreException moves it back.
Ref TakeException();
void RestoreException(Ref exception);

}  // namespace suture
