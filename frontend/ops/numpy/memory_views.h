// Models what concerns an array's memory and not its elements: `view(dtype)`, `as_strided`, `.strides`, `.flags`, and
// assignment to `.shape`.
#pragma once

#include <string_view>

#include "frontend/ops/numpy/operand.h"

namespace suture::numpy {

// An Inset is a dense block of elements that lies at the same place within each element of an array.
struct Inset {
  DType dtype;
  int64_t offset;  // This and `step` count bytes.
  Shape shape;     // The extents are constants.
  int64_t step;    // Only the starts of nested records are further apart than their dtype says.
};
// Returns a view with the axes of `array` and then those of the inset. Of an outside storage, the guards make a view
// that is an input of its own. A new storage must be one that the dtype can reinterpret.
Array ViewWithin(Trace& trace, const Array& array, const Inset& inset);

// Reads `.strides` or `.flags` of an array. Returns null for any other name.
Object* LayoutAttribute(Trace& trace, Object* array, std::string_view name);
// Reads an attribute of `.flags`. Returns null if the object is none that the region has made.
Object* FlagOf(Trace& trace, Object* flags, std::string_view name);
void SetShape(Trace& trace, Object* array, Object* shape);

void AddMemoryViews(ModelTable& table);

}  // namespace suture::numpy
