// Binds the native half of queues, pipelines and the timeline.
#pragma once

#include <pybind11/pybind11.h>

namespace suture {

void BindAsync(pybind11::module_& module);

}  // namespace suture
