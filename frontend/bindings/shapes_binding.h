// Binds the native half of `suture.shapes`.
#pragma once

#include <pybind11/pybind11.h>

namespace suture {

void BindShapes(pybind11::module_& module);

}  // namespace suture
