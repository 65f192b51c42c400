// What a `call` node runs, and the ndarrays that stand for its operands.
#pragma once

#include <functional>

#include "frontend/guards/program.h"
#include "ir/host.h"

namespace suture {

// The type of Callee::function.
struct LibraryFunction {
  // Reads the arguments among `operands`, and fills the results. It holds the GIL, and throws PythonError to take the
  // side exit, after which the interpreter makes the call again. `registers` is null if the graph is called by itself.
  std::function<void(absl::Span<const ArrayRef> operands, const Registers* registers)> run;
};

// An ndarray on the memory of `array`, which it must not outlive; or if that is null, a new one of its layout.
Ref ToNdarray(const ArrayRef& array);

}  // namespace suture
