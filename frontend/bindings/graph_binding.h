// Binds the native half of `suture.Graph`.
#pragma once

#include <pybind11/pybind11.h>

namespace suture {

void BindGraph(pybind11::module_& module);

}  // namespace suture
