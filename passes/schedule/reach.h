// Finds the dependences between stages: as a whole, and when their work is cut into slabs along the first axis.
#pragma once

#include <vector>

#include "ir/schedule/schedule.h"

namespace suture {

// A Reach is the range of addresses that one access touches in slab 0. Each later slab moves it by `slab_stride`.
struct Reach {
  int buffer;
  bool writes;
  bool is_gather;  // A gather adds an unknown offset, so its range bounds nothing.
  SymInt slab_stride;
  SymInt lowest;
  SymInt highest;
  bool fills_slab;  // The slabs cover the buffer densely from its start.
};

bool MayWrite(const Schedule& schedule, const Stage& stage, int buffer);
// Returns whether one of two stages of native work may write memory that the other uses, so that they must keep their
// order.
bool Conflict(const Schedule& schedule, const Stage& a, const Stage& b);

// A slab has `thickness` indices of the first axis. The kernel must have an outer axis, and the product a batch.
std::vector<Reach> ReachesOf(const Schedule& schedule, const step::KernelCall& call, const SymInt& thickness);
std::vector<Reach> ReachesOf(const step::Product& product, const SymInt& thickness);

}  // namespace suture
