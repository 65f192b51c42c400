// Converts between the compiler's references and pybind11's.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <string>
#include <utility>

#include "frontend/dispatch/errors.h"
#include "frontend/python/containers.h"

namespace suture {

namespace py = pybind11;

inline py::object ToPython(Ref object) { return py::reinterpret_steal<py::object>(object.release()); }
// Unlike pybind11's own conversion, this keeps the lone surrogates that a file's name may hold.
inline py::object Text(const std::string& text) { return ToPython(ToText(text)); }

// Returns a new instance of the class that `T` is bound as.
template <typename T>
Ref Instance(const T& value) {
  return Ref::Steal(py::cast(value, py::return_value_policy::copy).release().ptr());
}

}  // namespace suture
