#include "passes/plan_buffers.h"

#include <algorithm>
#include <vector>

namespace suture {
namespace {

// Takes a free slot of just this size if there is one; else any whose size can be compared, growing it if need be.
int TakeSlot(const SymInt& bytes, std::vector<int>& free_slots, std::vector<SymInt>& slot_bytes) {
  auto found = std::ranges::find_if(free_slots, [&](int slot) { return slot_bytes[slot] == bytes; });
  if (found == free_slots.end()) {
    found = std::ranges::find_if(free_slots, [&](int slot) { return (slot_bytes[slot] - bytes).is_constant(); });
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

}  // namespace

bool PlanBuffers(Schedule& schedule) {
  std::vector<const Step*> last_use(schedule.buffers.size());
  for (const Step& step : schedule.steps) {
    for (const Access& operand : step.operands) last_use[operand.buffer] = &step;
  }
  bool changed = false;
  std::vector<int> free_slots;
  for (const Step& step : schedule.steps) {
    for (const Access& operand : step.operands) {
      Buffer& buffer = schedule.buffers[operand.buffer];
      if (!schedule.IsTemporary(operand.buffer) || buffer.slot >= 0) continue;
      buffer.slot = TakeSlot(buffer.element_count * ByteSize(buffer.dtype), free_slots, schedule.slot_bytes);
      changed = true;
    }
    for (const Access& operand : step.operands) {
      if (!schedule.IsTemporary(operand.buffer) || last_use[operand.buffer] != &step) continue;
      last_use[operand.buffer] = nullptr;
      free_slots.push_back(schedule.buffers[operand.buffer].slot);
    }
  }
  return changed;
}

}  // namespace suture
