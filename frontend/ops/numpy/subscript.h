// Parses a subscript, which is what stands between the brackets of an array.
#pragma once

#include "frontend/ops/numpy/advanced_index.h"

namespace suture::numpy {

struct Subscript : AdvancedIndex {
  bool is_element = false;  // Integers alone pick one element, with one integer for each axis.
  bool copies = false;      // An array of rank 0 acts as an integer, but makes the result a copy.

  bool is_basic() const { return indices.empty(); }
};

Subscript ToSubscript(Trace& trace, const Operand& x, Object* index);

}  // namespace suture::numpy
