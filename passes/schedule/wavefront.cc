#include "passes/schedule/wavefront.h"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <vector>

#include "ir/graph/flow.h"
#include "passes/schedule/reach.h"

namespace suture {
namespace {

// Less stays in a core's own cache from one kernel to the next.
constexpr int64_t kLeastKernelBytes = 512 << 10;
constexpr int64_t kLeastSlabsPerLag = 16;
constexpr size_t kMostKernelsBetween = 16;

class Trailer {
 public:
  Trailer(Schedule& schedule, SymbolValues hints)
      : schedule_(schedule), hints_(hints), bound_(schedule.steps), uses_(schedule.buffers.size()) {
    for (const Step& step : schedule.steps) {
      for (const Access& operand : step.operands) ++uses_[operand.buffer];
    }
  }

  // Small kernels may lie between the two, as those for the warnings of a border do. They are moved behind the
  // follower.
  bool TryFollower(size_t leader) {
    std::vector<Step>& steps = schedule_.steps;
    size_t follower = leader + 1;
    while (follower + 1 < steps.size() && follower - leader <= kMostKernelsBetween && IsSmall(steps[follower]))
      ++follower;
    const auto between = absl::MakeSpan(steps).subspan(leader + 1, follower - leader - 1);
    const auto conflicts = [&](const Step& step) { return Conflict(step, steps[follower]); };
    if (!IsLarge(steps[follower]) || std::ranges::any_of(between, conflicts) ||
        !TryPair(steps[leader], steps[follower]))
      return false;
    std::rotate(between.begin(), between.end(), between.end() + 1);
    return true;
  }

 private:
  bool TryPair(const Step& leader, Step& follower) {
    if (leader.lag || follower.lag || !IsLarge(leader) || !IsLarge(follower)) return false;
    const std::vector<Reach> leading = ReachesOf(schedule_, leader, schedule_.kernels[leader.number].SpanOf(0));
    const std::vector<Reach> following = ReachesOf(schedule_, follower, schedule_.kernels[follower.number].SpanOf(0));
    const std::optional<SymInt> lag = Lag(leading, following);
    const int64_t slabs = schedule_.kernels[leader.number].UnitShape()[0].Evaluate(hints_);
    if (!lag || std::max<int64_t>(lag->Evaluate(hints_), 1) * kLeastSlabsPerLag > slabs) return false;
    follower.lag = lag;
    for (const Reach& store : leading) {
      if (store.writes && IsOnlyHandedOver(store.buffer, leading, following)) {
        schedule_.buffers[store.buffer].is_handed_over = true;
        break;
      }
    }
    return true;
  }

  bool IsSmall(const Step& step) const {
    if (!step.is_kernel() || step.strip >= 0 || step.lag) return false;
    const LoopNest& nest = schedule_.kernels[step.number];
    return ElementCount(nest.extents).Evaluate(hints_) < kLeastKernelBytes / nest.WidestElement();
  }

  bool Conflict(const Step& a, const Step& b) const {
    const auto overwrites = [&](const Step& writer, const Step& other) {
      return std::ranges::any_of(other.operands,
                                 [&](const Access& access) { return MayWrite(schedule_, writer, access.buffer); });
    };
    return overwrites(a, b) || overwrites(b, a);
  }

  bool IsLarge(const Step& step) const {
    if (!step.is_kernel() || step.strip >= 0) return false;
    const LoopNest& nest = schedule_.kernels[step.number];
    // A late buffer gets its memory from a step, which would come between the two.
    const auto is_late = [&](const Access& operand) {
      const Buffer& buffer = schedule_.buffers[operand.buffer];
      return bound_.OccurIn(buffer.element_count) || bound_.OccurIn(buffer.shape);
    };
    return nest.outer_rank > 0 && !nest.chunks && nest.spans.empty() && std::ranges::none_of(step.operands, is_late) &&
           ElementCount(nest.extents).Evaluate(hints_) >= kLeastKernelBytes / nest.WidestElement();
  }

  // Nothing if the kernels are independent, or if no number of slabs bounds their dependence.
  std::optional<SymInt> Lag(const std::vector<Reach>& leading, const std::vector<Reach>& following) const {
    const auto may_alias = [&](int buffer) { return schedule_.inputs_may_alias && buffer < schedule_.input_count; };
    std::optional<SymInt> lag;
    for (const Reach& a : leading) {
      for (const Reach& b : following) {
        if (!a.writes && !b.writes) continue;
        if (may_alias(a.buffer) && may_alias(b.buffer)) return std::nullopt;
        if (a.buffer != b.buffer) continue;
        if (a.is_gather || b.is_gather || a.slab_stride != b.slab_stride) return std::nullopt;
        const SymInt distance = Max(a.highest - b.lowest, b.highest - a.lowest);
        lag = Max(lag.value_or(0), FloorDiv(distance, Max(Max(a.slab_stride, -a.slab_stride), 1)));
      }
    }
    return lag;
  }

  bool IsOnlyHandedOver(int buffer, const std::vector<Reach>& leading, const std::vector<Reach>& following) const {
    const auto fits = [&](const Reach& reach) { return reach.buffer != buffer || reach.fills_slab; };
    const auto is_read = [&](const Reach& reach) { return reach.buffer == buffer && !reach.writes; };
    return schedule_.IsTemporary(buffer) && !schedule_.buffers[buffer].outlives_block && uses_[buffer] == 2 &&
           std::ranges::all_of(leading, fits) && std::ranges::all_of(following, fits) &&
           std::ranges::none_of(leading, is_read) && std::ranges::any_of(following, is_read);
  }

  Schedule& schedule_;
  SymbolValues hints_;
  BoundSymbols bound_;
  std::vector<int> uses_;  // Of each buffer, by steps.
};

}  // namespace

bool FormWavefronts(Schedule& schedule, SymbolValues hints) {
  Trailer trailer(schedule, hints);
  bool changed = false;
  for (size_t at = 1; at < schedule.steps.size(); ++at) {
    try {
      changed |= trailer.TryFollower(at - 1);
    } catch (const std::overflow_error&) {  // Their lag is too long an expression, so they run in turn.
      continue;
    }
  }
  return changed;
}

}  // namespace suture
