// Binds the native half of `suture.shapes`.
#pragma once

#include <pybind11/pybind11.h>

namespace suture {

struct ShapeRecord;

void BindShapes(pybind11::module_& module);

// Returns a new, frozen environment that shares no state with the region.
pybind11::object RestoredShapeEnv(const ShapeRecord& record);

}  // namespace suture
