// What a step touches of each buffer, as a whole or when its work is cut into slabs along its first axis.
#pragma once

#include <vector>

#include "ir/schedule/schedule.h"

namespace suture {

// The addresses that one access touches in slab 0.
struct Reach {
  int buffer;
  bool writes;
  bool is_gather;
  SymInt slab_stride;
  SymInt lowest;
  SymInt highest;
  bool fills_slab;  // Densely, from the start of the buffer.
};

// Whether `step`, a kernel or a product, may write to memory that `buffer` has.
bool MayWrite(const Schedule& schedule, const Step& step, int buffer);

// Of a kernel with an outer axis, or of a matrix product. A slab has `thickness` indices of the first axis.
std::vector<Reach> ReachesOf(const Schedule& schedule, const Step& step, const SymInt& thickness);

}  // namespace suture
