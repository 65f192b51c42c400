#include "passes/plan_buffers.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/flow.h"

namespace suture {
namespace {

// Of the free slots whose size can be compared: the smallest that is large enough, or else the largest, which grows.
int TakeSlot(const SymInt& bytes, std::vector<int>& free_slots, std::vector<SymInt>& slot_bytes) {
  auto found = free_slots.end();
  std::pair<bool, int64_t> least_misfit;
  for (auto slot = free_slots.begin(); slot != free_slots.end(); ++slot) {
    const SymInt spare = slot_bytes[*slot] - bytes;
    if (!spare.is_constant()) continue;
    const std::pair misfit(spare.constant() < 0, std::abs(spare.constant()));
    if (found == free_slots.end() || misfit < least_misfit) found = slot, least_misfit = misfit;
    if (spare == 0) break;
  }
  if (found == free_slots.end()) {
    slot_bytes.push_back(bytes);
    return static_cast<int>(slot_bytes.size()) - 1;
  }
  const int slot = *found;
  free_slots.erase(found);
  if ((slot_bytes[slot] - bytes).constant() < 0) slot_bytes[slot] = bytes;
  return slot;
}

Step AllocStep(const Schedule& schedule, int buffer) {
  return {.op = Op::kAlloc, .operands = {{buffer, {schedule.buffers[buffer].strides, 0}}}};
}

// Gives each late buffer memory before it is used, wherever some path may not have done so.
bool AllocateLateBuffers(Schedule& schedule) {
  const BoundSymbols bound(schedule.steps);
  if (bound.empty()) return false;
  for (Buffer& buffer : schedule.buffers)
    buffer.is_late = bound.OccurIn(buffer.element_count) || bound.OccurIn(buffer.shape);
  using Buffers = std::set<int>;
  absl::flat_hash_map<int, Buffers> at_label;
  std::optional<Buffers> allocated = Buffers();  // Nothing right after a jump.
  const auto meet = [&](int label) -> Buffers& {
    Buffers& common = at_label.try_emplace(label, allocated.value_or(Buffers())).first->second;
    if (allocated) std::erase_if(common, [&](int buffer) { return !allocated->contains(buffer); });
    return common;
  };
  const auto require = [&](int buffer) {
    if (schedule.buffers[buffer].is_late && allocated && allocated->insert(buffer).second) {
      schedule.steps.push_back(AllocStep(schedule, buffer));
    }
  };
  const size_t count = schedule.steps.size();
  for (Step& step : std::exchange(schedule.steps, {})) {
    if (IsLabel(step.op)) allocated = meet(step.number);
    for (const Access& operand : step.operands) require(operand.buffer);
    if (IsJump(step.op)) meet(step.number);
    if (step.op == Op::kJump) allocated.reset();
    schedule.steps.push_back(std::move(step));
  }
  for (int output = 0; output < schedule.output_count; ++output) require(schedule.input_count + output);
  return schedule.steps.size() != count;
}

// The first and last step that each temporary must be in its slot for.
std::vector<Loops::Loop> Lifetimes(Schedule& schedule) {
  const int count = static_cast<int>(schedule.steps.size());
  std::vector<Loops::Loop> lifetimes(schedule.buffers.size(), {count, -1});
  std::vector<int> block_of(count);
  for (int at = 0, block = 0; at < count; ++at) {
    const Step& step = schedule.steps[at];
    block_of[at] = block;
    block += IsControl(step.op) ? 1 : 0;
    for (const Access& operand : step.operands) {
      if (schedule.buffers[operand.buffer].is_handed_over) continue;
      lifetimes[operand.buffer] = {std::min(lifetimes[operand.buffer].first, step.lag ? at - 1 : at), at};
      schedule.buffers[operand.buffer].is_swapped |= step.op == Op::kSwap;
    }
  }
  const Loops loops(schedule.steps);
  for (size_t i = 0; i < lifetimes.size(); ++i) {
    auto& [first, last] = lifetimes[i];
    if (last < 0) continue;
    if (schedule.buffers[i].is_swapped) {
      lifetimes[i] = {0, count - 1};
    } else if (schedule.buffers[i].outlives_block || block_of[first] != block_of[last]) {
      lifetimes[i] = {loops.Start(first), loops.Lifetime(-1, last)};
    }
  }
  return lifetimes;
}

}  // namespace

bool PlanBuffers(Schedule& schedule) {
  if (std::ranges::any_of(schedule.buffers, [](const Buffer& buffer) { return buffer.slot >= 0 || buffer.is_late; }))
    return false;
  bool changed = AllocateLateBuffers(schedule);
  const std::vector<Loops::Loop> lifetimes = Lifetimes(schedule);
  std::vector<std::vector<int>> starting(schedule.steps.size());
  std::vector<std::vector<int>> ending(schedule.steps.size());
  for (int buffer = 0; buffer < std::ssize(lifetimes); ++buffer) {
    if (!schedule.IsTemporary(buffer) || schedule.buffers[buffer].is_late || lifetimes[buffer].last < 0) continue;
    starting[lifetimes[buffer].first].push_back(buffer);
    ending[lifetimes[buffer].last].push_back(buffer);
    changed = true;
  }
  std::vector<int> free_slots;
  for (size_t at = 0; at < schedule.steps.size(); ++at) {
    for (int index : starting[at]) {
      Buffer& buffer = schedule.buffers[index];
      buffer.slot = TakeSlot(buffer.element_count * ByteSize(buffer.dtype), free_slots, schedule.slot_bytes);
    }
    for (int index : ending[at]) free_slots.push_back(schedule.buffers[index].slot);
  }
  return changed;
}

}  // namespace suture
