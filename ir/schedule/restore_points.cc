#include "ir/schedule/restore_points.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace suture {
namespace {

bool Keeps(const Schedule& schedule, const Stage& poll, int buffer) {
  const int slot = schedule.buffers[buffer].slot;
  return std::ranges::any_of(BuffersOf(poll), [&](int kept) {
    return !schedule.IsSmall(kept) && (kept == buffer || (slot >= 0 && schedule.buffers[kept].slot == slot));
  });
}

// Returns whether the restore point no longer describes the state once the stage has begun.
bool Spoils(const Schedule& schedule, const Stage& stage, int point) {
  const Stage* poll = point >= 0 ? &schedule.stages[point] : nullptr;
  if (const auto* bind = stage.As<step::Bind>(); bind != nullptr && poll != nullptr) {
    bool is_used = false;
    ForEachSymbol(schedule, *poll, [&](int symbol) { is_used |= symbol == bind->symbol; });
    return is_used;
  }
  return std::ranges::any_of(BuffersWrittenBy(schedule, stage), [&](int buffer) {
    return buffer < schedule.input_count || (poll != nullptr && Keeps(schedule, *poll, buffer));
  });
}

}  // namespace

bool MayBeAbandoned(const Stage& stage) {
  const auto* poll = stage.As<step::Poll>();
  return stage.is_native_work() || (poll != nullptr && poll->exit.number == 0);
}

std::vector<int> FindRestorePoints(const Schedule& schedule) {
  const int count = static_cast<int>(schedule.stages.size());
  std::vector<int> points(count, kNoRestorePoint);
  absl::flat_hash_map<int, int> at_label;
  // Paths that bring different points to a label leave it with none. A jump back may show that, so this is repeated.
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    std::optional<int> point = kRestoreAtStart;  // It is empty where no path leads.
    for (int at = 0; at < count; ++at) {
      const Stage& stage = schedule.stages[at];
      const auto* label = stage.As<step::Label>();
      const auto* jump = stage.As<step::Jump>();
      if (stage.is_control() && point) {
        int& common = at_label.try_emplace(label != nullptr ? label->number : jump->label, *point).first->second;
        has_changed |= common != *point && std::exchange(common, kNoRestorePoint) != kNoRestorePoint;
      }
      if (label != nullptr && at_label.contains(label->number)) point = at_label[label->number];
      if (jump != nullptr && !jump->unless) point.reset();
      if (!point) continue;
      if (const auto* poll = stage.As<step::Poll>(); poll != nullptr && poll->exit.number != 0)
        point = poll->exit.number > 0 ? at : kNoRestorePoint;
      if (*point != kNoRestorePoint && Spoils(schedule, stage, *point)) point = kNoRestorePoint;
      points[at] = *point;
    }
  }
  return points;
}

}  // namespace suture
