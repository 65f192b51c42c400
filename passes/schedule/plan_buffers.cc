#include "passes/schedule/plan_buffers.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace suture {
namespace {

// A large buffer is placed by itself, which costs each call a little and compiling a time that grows as their square.
constexpr int64_t kLeastLargeBytes = 128 << 10;
constexpr size_t kMostLarge = 2048;
constexpr int64_t kMostElements = int64_t{1} << 44;  // This keeps sums from overflowing.

// Among the free slots whose size can be compared, this takes the smallest that is large enough, or else grows the
// largest.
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

// A buffer is late if its size is not known at the start, or if it trades memory with one that is.
void MarkLateBuffers(Schedule& schedule) {
  const BoundSymbols bound = SymbolsBoundBy(schedule);
  for (Buffer& buffer : schedule.buffers)
    buffer.is_late = buffer.is_growable() || bound.OccurIn(buffer.element_count) || bound.OccurIn(buffer.shape);
  for (bool has_spread = true; std::exchange(has_spread, false);) {
    for (const Stage& stage : schedule.stages) {
      const auto* swap = stage.As<step::Swap>();
      if (swap == nullptr || schedule.buffers[swap->first].is_late == schedule.buffers[swap->second].is_late) continue;
      has_spread = schedule.buffers[swap->first].is_late = schedule.buffers[swap->second].is_late = true;
    }
  }
}

// Gives each late buffer memory before it is used, wherever some path may not have done so. Returns whether there is
// any such buffer.
bool AllocateLateBuffers(Schedule& schedule) {
  MarkLateBuffers(schedule);
  if (std::ranges::none_of(schedule.buffers, &Buffer::is_late)) return false;
  using Buffers = std::set<int>;
  absl::flat_hash_map<int, Buffers> at_label;
  std::optional<Buffers> allocated = Buffers();  // It is empty right after a jump.
  const auto meet = [&](int label) -> Buffers& {
    Buffers& common = at_label.try_emplace(label, allocated.value_or(Buffers())).first->second;
    if (allocated) std::erase_if(common, [&](int buffer) { return !allocated->contains(buffer); });
    return common;
  };
  const auto require = [&](int buffer) {
    const Buffer& each = schedule.buffers[buffer];
    if (each.is_late && !each.is_growable() && allocated && allocated->insert(buffer).second)
      schedule.stages.emplace_back(step::Alloc{buffer});
  };
  for (Stage& stage : std::exchange(schedule.stages, {})) {
    if (const auto* label = stage.As<step::Label>()) allocated = meet(label->number);
    const auto* swap = stage.As<step::Swap>();
    if (swap != nullptr && schedule.buffers[swap->second].is_growable() && allocated) allocated->insert(swap->first);
    for (int buffer : BuffersOf(stage)) require(buffer);
    if (const auto* jump = stage.As<step::Jump>()) {
      meet(jump->label);
      if (!jump->unless) allocated.reset();
    }
    schedule.stages.push_back(std::move(stage));
  }
  for (int output = 0; output < schedule.output_count; ++output) require(schedule.input_count + output);
  return true;
}

// Returns the live range of each temporary, in stages.
std::vector<Loops::Loop> Lifetimes(Schedule& schedule) {
  const int count = static_cast<int>(schedule.stages.size());
  std::vector<Loops::Loop> lifetimes(schedule.buffers.size(), {count, -1});
  std::vector<int> block_of(count);
  for (int at = 0, block = 0; at < count; ++at) {
    const Stage& stage = schedule.stages[at];
    block_of[at] = block;
    block += stage.is_control() ? 1 : 0;
    for (int buffer : BuffersOf(stage)) {
      if (schedule.buffers[buffer].is_rolling_window) continue;
      lifetimes[buffer] = {std::min(lifetimes[buffer].first, at), at};
      schedule.buffers[buffer].is_swapped |= stage.Is<step::Swap>();
    }
  }
  const Loops loops = LoopsOf(schedule);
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

// Buffers whose lifetimes do not overlap share a slot, and no slots overlap.
void ShareSlots(Schedule& schedule, const std::vector<int>& buffers, const std::vector<Loops::Loop>& lifetimes) {
  std::vector<std::vector<int>> starting(schedule.stages.size());
  std::vector<std::vector<int>> ending(schedule.stages.size());
  for (int buffer : buffers) {
    starting[lifetimes[buffer].first].push_back(buffer);
    ending[lifetimes[buffer].last].push_back(buffer);
  }
  std::vector<int> free_slots;
  for (size_t at = 0; at < schedule.stages.size(); ++at) {
    for (int index : starting[at]) {
      Buffer& buffer = schedule.buffers[index];
      buffer.slot = TakeSlot(buffer.element_count * ByteSize(buffer.dtype), free_slots, schedule.slot_bytes);
    }
    for (int index : ending[at]) free_slots.push_back(schedule.buffers[index].slot);
  }
  for (int slot = 0; slot < std::ssize(schedule.slot_bytes); ++slot)
    schedule.slots_beneath.push_back(slot > 0 ? std::vector{slot - 1} : std::vector<int>());
}

int64_t TypicalBytes(const Buffer& buffer, SymbolValues hints) {
  const int64_t count = buffer.element_count.TryEvaluate(hints).value_or(0);
  return std::clamp<int64_t>(count, 0, kMostElements) * ByteSize(buffer.dtype);
}

// A relay lists late temporaries whose lifetimes follow one another, and which can therefore pass one block of memory
// along.
using Relay = std::vector<int>;

std::vector<Relay> FormRelays(const Schedule& schedule, const std::vector<Loops::Loop>& lifetimes, SymbolValues hints) {
  const Loops loops = LoopsOf(schedule);
  const auto bytes = [&](int index) { return TypicalBytes(schedule.buffers[index], hints); };
  std::vector<int> late;
  for (int index = 0; index < std::ssize(lifetimes); ++index) {
    const Buffer& buffer = schedule.buffers[index];
    if (!schedule.IsTemporary(index) || !buffer.is_late || buffer.is_swapped || buffer.is_growable() ||
        lifetimes[index].last < 0)
      continue;
    // A small buffer is not worth a call of the runtime in each turn of a loop.
    if (loops.Start(lifetimes[index].first) == lifetimes[index].first || bytes(index) >= kLeastLargeBytes)
      late.push_back(index);
  }
  std::ranges::sort(late, {}, [&](int index) { return std::pair(lifetimes[index].first, index); });
  std::vector<Relay> relays;
  for (int index : late) {
    // The runtime counts a block's capacity in elements, so these must be of one size.
    const auto is_free = [&](const Relay& relay) {
      return lifetimes[relay.back()].last < lifetimes[index].first &&
             ByteSize(schedule.buffers[relay.back()].dtype) == ByteSize(schedule.buffers[index].dtype);
    };
    const auto best = std::ranges::min_element(relays, {}, [&](const Relay& relay) {
      return std::pair(!is_free(relay), std::abs(bytes(relay.back()) - bytes(index)));
    });
    (best != relays.end() && is_free(*best) ? *best : relays.emplace_back()).push_back(index);
  }
  return relays;
}

// A late temporary takes over the memory of a dead one, by a `swap` at the start of its lifetime. Neither has contents
// there, so a path that jumps past the swap only misses the saving.
void PassOnLateMemory(Schedule& schedule, const std::vector<Loops::Loop>& lifetimes, SymbolValues hints) {
  const Loops loops = LoopsOf(schedule);
  std::vector<std::vector<Stage>> swaps_before(schedule.stages.size());
  const auto pass = [&](int from, int to, int at) {
    if (from != to) swaps_before[at].emplace_back(step::Swap{from, to});
  };
  const auto loop_of = [&](int index) { return loops.Start(lifetimes[index].first); };
  for (const Relay& relay : FormRelays(schedule, lifetimes, hints)) {
    // Among those in one loop the block goes round in a ring, which it enters and leaves at the last of them.
    for (auto first = relay.begin(); first != relay.end();) {
      const auto end = std::find_if(first, relay.end(), [&](int index) { return loop_of(index) != loop_of(*first); });
      int holder = end[-1];
      if (first != relay.begin()) pass(first[-1], holder, loop_of(*first));
      for (; first != end; ++first) pass(std::exchange(holder, *first), *first, lifetimes[*first].first);
    }
  }
  std::vector<Stage> stages = std::exchange(schedule.stages, {});
  for (size_t at = 0; at < stages.size(); ++at) {
    schedule.stages.insert(schedule.stages.end(), swaps_before[at].begin(), swaps_before[at].end());
    schedule.stages.push_back(std::move(stages[at]));
  }
}

struct Large {
  int buffer;
  Loops::Loop lifetime;
  int64_t bytes;  // The size and the offset hold only for the hints.
  int64_t offset = 0;

  bool Meets(const Large& other) const {
    return lifetime.first <= other.lifetime.last && other.lifetime.first <= lifetime.last;
  }
};

// From the largest down, each takes the lowest gap among those that are alive with it. Only the order that results is
// kept, which is right for any sizes.
void StackSlots(Schedule& schedule, std::vector<Large> buffers) {
  std::ranges::sort(buffers, {}, [](const Large& each) { return std::pair(-each.bytes, each.buffer); });
  std::vector<Large> by_offset;
  for (Large& next : buffers) {
    for (const Large& placed : by_offset) {
      if (placed.offset >= next.offset + next.bytes) break;
      if (placed.Meets(next)) next.offset = std::max(next.offset, placed.offset + placed.bytes);
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, next.offset, {}, &Large::offset), next);
  }
  const int first_slot = static_cast<int>(schedule.slot_bytes.size());
  for (int i = 0; i < std::ssize(by_offset); ++i) {
    Buffer& buffer = schedule.buffers[by_offset[i].buffer];
    buffer.slot = first_slot + i;
    schedule.slot_bytes.push_back(buffer.element_count * ByteSize(buffer.dtype));
    std::vector<int>& beneath = schedule.slots_beneath.emplace_back();
    for (int lower = 0; lower < i; ++lower) {
      if (by_offset[lower].Meets(by_offset[i])) beneath.push_back(first_slot + lower);
    }
    if (beneath.empty() && first_slot > 0) beneath.push_back(first_slot - 1);
  }
}

}  // namespace

bool PlanBuffers(Schedule& schedule, SymbolValues hints) {
  if (std::ranges::any_of(schedule.buffers, [](const Buffer& buffer) { return buffer.slot >= 0 || buffer.is_late; }))
    return false;
  const bool has_late = AllocateLateBuffers(schedule);
  const std::vector<Loops::Loop> lifetimes = Lifetimes(schedule);
  // A driver tells LLVM that slots do not overlap.
  const size_t most_large = schedule.HasControlFlow() ? 0 : kMostLarge;
  std::vector<int> small;
  std::vector<Large> large;
  for (int index = 0; index < std::ssize(lifetimes); ++index) {
    const Buffer& buffer = schedule.buffers[index];
    if (!schedule.IsTemporary(index) || buffer.is_late || lifetimes[index].last < 0) continue;
    const int64_t bytes = TypicalBytes(buffer, hints);
    if (bytes >= kLeastLargeBytes && large.size() < most_large) {
      large.push_back({index, lifetimes[index], bytes});
    } else {
      small.push_back(index);
    }
  }
  ShareSlots(schedule, small, lifetimes);
  StackSlots(schedule, std::move(large));
  if (has_late) PassOnLateMemory(schedule, lifetimes, hints);
  return has_late || !schedule.slot_bytes.empty();
}

}  // namespace suture
