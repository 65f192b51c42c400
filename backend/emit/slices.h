// Computes program slices of a looping block: the instructions that some of its results need.
//
// Most blocks run as one loop. A sum that is rarely wanted gets a loop of its own before that one, and the sums that
// have overflowed get another after it.
#pragma once

#include <optional>
#include <vector>

#include "ir/schedule/loop_nest.h"

namespace suture {

// A slice lists the ids of instructions in the order in which they run.
using ProgramSlice = std::vector<int>;

ProgramSlice SliceFor(const LoopNest& nest, const LoopNest::InstructionBlock& block, const std::vector<int>& results);

// Returns the id of the condition if instruction `id` is a strict sum of `select(condition, x, 0)`.
std::optional<int> ConditionOfStrictSum(const LoopNest& nest, int id);

// Returns the slice that recomputes the terms of `sums` after the block has run. In it, a store stands for a load of
// the value that it has stored. Returns nullopt if the terms need a scan, or memory that the block overwrites.
std::optional<ProgramSlice> SliceToRepeat(const LoopNest& nest, const LoopNest::InstructionBlock& block,
                                          const std::vector<int>& sums);

}  // namespace suture
