#include "ir/schedule/restore_points.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"

namespace suture {
namespace {

absl::InlinedVector<int, 4> BuffersWrittenBy(const Schedule& schedule, const Step& step) {
  absl::InlinedVector<int, 4> written;
  if (step.is_kernel()) {
    const LoopNest& nest = schedule.kernels[step.number];
    for (const Instruction& instruction : nest.instructions) {
      if (instruction.op == Op::kStore && instruction.memory < nest.operand_count)
        written.push_back(step.operands[instruction.memory].buffer);
    }
  } else if (IsProduct(step.op)) {
    written.push_back(step.operands.back().buffer);
  } else if (step.op == Op::kCall || step.op == Op::kSwap || step.op == Op::kAlloc) {
    // A schedule does not say which of a call's operands are its results, but none of those is an input.
    const size_t count = step.op == Op::kCall ? step.first_kept : step.operands.size();
    for (const Access& operand : absl::MakeConstSpan(step.operands).first(count)) {
      if (operand.buffer >= schedule.input_count) written.push_back(operand.buffer);
    }
  }
  return written;
}

bool Keeps(const Schedule& schedule, const Step& poll, int buffer) {
  const int slot = schedule.buffers[buffer].slot;
  return std::ranges::any_of(poll.operands, [&](const Access& kept) {
    return !schedule.IsSmall(kept.buffer) &&
           (kept.buffer == buffer || (slot >= 0 && schedule.buffers[kept.buffer].slot == slot));
  });
}

bool Spoils(const Schedule& schedule, const Step& step, int point) {
  const Step* poll = point >= 0 ? &schedule.steps[point] : nullptr;
  if (poll != nullptr && step.op == Op::kBind) {
    bool is_used = false;
    schedule.ForEachSymbol(*poll, [&](int symbol) { is_used |= symbol == step.number; });
    return is_used;
  }
  return std::ranges::any_of(BuffersWrittenBy(schedule, step), [&](int buffer) {
    return buffer < schedule.input_count || (poll != nullptr && Keeps(schedule, *poll, buffer));
  });
}

}  // namespace

std::vector<int> FindRestorePoints(const Schedule& schedule) {
  const int count = static_cast<int>(schedule.steps.size());
  std::vector<int> points(count, kNoRestorePoint);
  absl::flat_hash_map<int, int> at_label;
  // Paths that bring different points to a label leave it with none. A jump back may show that, so this is repeated.
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    std::optional<int> point = kRestoreAtStart;  // It is empty where no path leads.
    for (int at = 0; at < count; ++at) {
      const Step& step = schedule.steps[at];
      if (IsControl(step.op) && point) {
        int& common = at_label.try_emplace(step.number, *point).first->second;
        has_changed |= common != *point && std::exchange(common, kNoRestorePoint) != kNoRestorePoint;
      }
      if (IsLabel(step.op) && at_label.contains(step.number)) point = at_label[step.number];
      if (step.op == Op::kJump) point.reset();
      if (!point) continue;
      if (step.op == Op::kPoll && step.exit != 0) point = step.exit > 0 ? at : kNoRestorePoint;
      if (*point != kNoRestorePoint && Spoils(schedule, step, *point)) point = kNoRestorePoint;
      points[at] = *point;
    }
  }
  for (int at = count - 1; at > 0; --at) {
    if (schedule.RunsWithPrevious(at)) points[at - 1] = points[at];
  }
  return points;
}

}  // namespace suture
