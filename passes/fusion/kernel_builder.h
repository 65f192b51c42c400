// Turns a fused group of tasks into the loop nest of one kernel.
#pragma once

#include <vector>

#include "passes/fusion/group.h"
#include "passes/fusion/tiling.h"

namespace suture {

struct BuiltKernel {
  LoopNest nest;
  std::vector<Access> operands;
};

// Joins a group's tasks into one loop nest, and chooses its loops. A buffer that `is_private` to the group is kept in
// registers where possible, and otherwise in a temporary of one row.
BuiltKernel BuildKernel(const Group& group, const std::vector<bool>& is_private, SymbolValues hints,
                        const Tiling& tiling);

}  // namespace suture
