// Program slices of a looping block: the instructions that some of its results need.
//
// Most blocks run as one loop. A sum that is rarely wanted gets a loop of its own before that one, and the sums that
// have overflowed get another after it.
#pragma once

#include <optional>
#include <vector>

#include "ir/schedule/loop_nest.h"

namespace suture {

// It lists instructions in the order in which they run.
using Slice = std::vector<int>;

Slice SliceFor(const LoopNest& nest, const LoopNest::InstructionBlock& block, const std::vector<int>& results);

// For a strict sum of `select(condition, x, 0)`, this gives the instruction of the condition.
std::optional<int> ConditionOfStrictSum(const LoopNest& nest, int id);

// Computes the terms of `sums` again after the block has run. Here a store stands for a load of the value that it has
// stored. There is no such slice if the block overwrites something that the terms need.
std::optional<Slice> SliceToRepeat(const LoopNest& nest, const LoopNest::InstructionBlock& block,
                                   const std::vector<int>& sums);

}  // namespace suture
