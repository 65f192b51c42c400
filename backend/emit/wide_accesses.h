// Finds the integers that a kernel puts together from adjacent elements or takes apart into them, so that one access
// can move each.
//
//   u32(p[i]) | u32(p[i+1]) << 16           =>   load the u32 at p + i
//   for k < 2: p[i+k] = u16(x >> 16*k)      =>   store x at p + i
//
// The fields of packed records are accessed like this, since addresses count whole elements.
#pragma once

#include <optional>

#include "ir/schedule/loop_nest.h"

namespace suture {

// Returns the load of the lowest piece, if instruction `id` gives the bytes that start there.
std::optional<int> FindWideLoad(const LoopNest& nest, int id);
// Returns the integer whose pieces store `id` writes along the vector axis, if it writes just those.
std::optional<int> FindWideStore(const LoopNest& nest, int id);

}  // namespace suture
