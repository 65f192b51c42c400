// What is written between the brackets of an array.
#pragma once

#include "frontend/ops/numpy/advanced_index.h"

namespace suture::numpy {

struct Subscript : AdvancedIndex {
  bool is_element = false;  // Picked by integers alone, one for each axis.
  bool copies = false;      // An array of rank 0 stands for an integer, but gives no view.

  bool is_basic() const { return indices.empty(); }
};

Subscript ToSubscript(Trace& trace, const Operand& x, Object* index);

}  // namespace suture::numpy
