// Turns the compiler's values into instances of the extension's classes.
//
// Only `bindings/` knows pybind11, so it fills in these functions when the extension is imported.
#pragma once

#include <memory>

#include "frontend/python/ref.h"
#include "frontend/reports/journal.h"

namespace suture {

class Autograd;

struct PythonClasses {
  Ref (*graph)(std::shared_ptr<const Graph>, std::shared_ptr<const ShapeRecord>, const CodeOptions&);
  Ref (*cause)(const Break&);
  Ref (*remark)(const Remark&);
  // The result is called with a note for the record and with some seconds of compiling.
  Ref (*region_report)(const std::shared_ptr<RegionRecord>&);
  Ref (*autograd)(const std::shared_ptr<Autograd>&);
};
inline PythonClasses python_classes;

}  // namespace suture
