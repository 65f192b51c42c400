#include "backend/emit/slices.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace suture {

ProgramSlice SliceFor(const LoopNest& nest, const LoopNest::InstructionBlock& block, const std::vector<int>& results) {
  std::vector<bool> is_needed(block.end);
  for (int id : results) is_needed[id] = true;
  ProgramSlice slice;
  for (int id = block.end - 1; id >= block.begin; --id) {
    if (!is_needed[id]) continue;
    slice.push_back(id);
    for (int arg : nest.instructions[id].args) is_needed[arg] = true;
  }
  std::ranges::reverse(slice);
  return slice;
}

std::optional<int> ConditionOfStrictSum(const LoopNest& nest, int id) {
  const Instruction& sum = nest.instructions[id];
  if (sum.op != Op::kSum || !sum.is_strict) return std::nullopt;
  const Instruction& term = nest.instructions[sum.args[0]];
  if (term.op != Op::kSelect) return std::nullopt;
  const Instruction& otherwise = nest.instructions[term.args[2]];
  return otherwise.op == Op::kConstant && otherwise.constant == Scalar() ? std::optional(term.args[0]) : std::nullopt;
}

std::optional<ProgramSlice> SliceToRepeat(const LoopNest& nest, const LoopNest::InstructionBlock& block,
                                          const std::vector<int>& sums) {
  absl::flat_hash_map<int, int> last_stores;  // This maps each memory to the id of the last store to it.
  for (int id = block.begin; id < block.end; ++id) {
    if (nest.instructions[id].op == Op::kStore) last_stores[nest.instructions[id].memory] = id;
  }
  std::vector<int> store_of(block.end, -1);
  for (const auto [memory, id] : last_stores) {
    int& store = store_of[nest.instructions[id].args[0]];
    store = std::max(store, id);
  }
  std::vector<bool> is_needed(block.end);
  for (int id : sums) is_needed[nest.instructions[id].args[0]] = true;
  ProgramSlice slice;
  for (int id = block.end - 1; id >= block.begin; --id) {
    if (!is_needed[id]) continue;
    slice.push_back(store_of[id] >= 0 ? store_of[id] : id);
    if (store_of[id] >= 0) continue;
    const Instruction& instruction = nest.instructions[id];
    if (IsScan(instruction.op) || last_stores.contains(instruction.memory)) return std::nullopt;
    for (int arg : instruction.args) is_needed[arg] = true;
  }
  std::ranges::reverse(slice);
  return slice;
}

}  // namespace suture
