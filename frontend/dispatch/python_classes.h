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
  Ref (*graph)(std::shared_ptr<const Graph>, const CodeOptions&);
  Ref (*cause)(const Break&);
  Ref (*remark)(const Remark&);
  Ref (*autograd)(const std::shared_ptr<Autograd>&);
};
inline PythonClasses python_classes;

}  // namespace suture
