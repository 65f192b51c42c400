// Binds what the Python in `_torch/` calls: the tracer while a region is traced, and Autograd in a backward pass.
#pragma once

#include <pybind11/pybind11.h>

namespace suture {

void BindTorch(pybind11::module_& module);

}  // namespace suture
