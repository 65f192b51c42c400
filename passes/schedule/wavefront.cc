#include "passes/schedule/wavefront.h"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <vector>

#include "passes/schedule/reach.h"

namespace suture {
namespace {

// A smaller array stays in a core's own cache from one kernel to the next.
constexpr int64_t kLeastKernelBytes = 512 << 10;
constexpr int64_t kLeastSlabsPerLag = 16;
constexpr size_t kMostKernelsBetween = 16;

class WavefrontFormer {
 public:
  WavefrontFormer(Schedule& schedule, SymbolValues hints)
      : schedule_(schedule), hints_(hints), bound_(SymbolsBoundBy(schedule)), uses_(schedule.buffers.size()) {
    for (const Stage& stage : schedule.stages) {
      for (int buffer : BuffersOf(stage)) ++uses_[buffer];
    }
  }

  // Small kernels may lie between the two, as those for the warnings of a border do. They end up after the wavefront.
  bool TryToStartAt(size_t first) {
    std::vector<Stage>& stages = schedule_.stages;
    if (!IsLarge(stages[first])) return false;
    size_t second = first + 1;
    while (second + 1 < stages.size() && second - first <= kMostKernelsBetween && IsSmall(stages[second])) ++second;
    const auto between = absl::MakeConstSpan(stages).subspan(first + 1, second - first - 1);
    const auto conflicts = [&](const Stage& stage) { return Conflict(schedule_, stage, stages[second]); };
    if (!IsLarge(stages[second]) || std::ranges::any_of(between, conflicts)) return false;
    std::optional<stage::Wavefront> wavefront =
        Pair(*stages[first].As<step::KernelCall>(), *stages[second].As<step::KernelCall>());
    if (!wavefront) return false;
    stages[first] = *std::move(wavefront);
    stages.erase(stages.begin() + static_cast<ptrdiff_t>(second));
    return true;
  }

 private:
  std::optional<stage::Wavefront> Pair(const step::KernelCall& first, const step::KernelCall& second) {
    const std::vector<Reach> leading = ReachesOf(schedule_, first, schedule_.NestOf(first).SpanOf(0));
    const std::vector<Reach> following = ReachesOf(schedule_, second, schedule_.NestOf(second).SpanOf(0));
    const std::optional<SymInt> lag = Lag(leading, following);
    const int64_t slabs = schedule_.NestOf(first).UnitShape()[0].Evaluate(hints_);
    if (!lag || std::max<int64_t>(lag->Evaluate(hints_), 1) * kLeastSlabsPerLag > slabs) return std::nullopt;
    const auto window = std::ranges::find_if(
        leading, [&](const Reach& store) { return store.writes && MayRoll(store.buffer, leading, following); });
    if (window != leading.end()) schedule_.buffers[window->buffer].is_rolling_window = true;
    return stage::Wavefront{first, second, *lag};
  }

  bool FitsInCache(const LoopNest& nest) const {
    return ElementCount(nest.extents).Evaluate(hints_) < kLeastKernelBytes / nest.WidestElement();
  }

  bool IsSmall(const Stage& stage) const {
    const auto* call = stage.As<step::KernelCall>();
    return call != nullptr && FitsInCache(schedule_.NestOf(*call));
  }

  bool IsLarge(const Stage& stage) const {
    const auto* call = stage.As<step::KernelCall>();
    if (call == nullptr) return false;
    const LoopNest& nest = schedule_.NestOf(*call);
    // A late buffer gets its memory from a step, which would come between the two.
    const auto is_late = [&](const Access& operand) {
      const Buffer& buffer = schedule_.buffers[operand.buffer];
      return bound_.OccurIn(buffer.element_count) || bound_.OccurIn(buffer.shape);
    };
    return nest.outer_rank > 0 && !nest.chunks && nest.spans.empty() && std::ranges::none_of(call->operands, is_late) &&
           !FitsInCache(nest);
  }

  // Returns nullopt if the kernels are independent, or if no number of slabs bounds their dependence.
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

  // Returns whether the first kernel only writes the buffer, slab by slab, and the second reads each slab by itself.
  bool MayRoll(int buffer, const std::vector<Reach>& leading, const std::vector<Reach>& following) const {
    const auto fits = [&](const Reach& reach) { return reach.buffer != buffer || reach.fills_slab; };
    const auto is_read = [&](const Reach& reach) { return reach.buffer == buffer && !reach.writes; };
    return schedule_.IsTemporary(buffer) && !schedule_.buffers[buffer].outlives_block && uses_[buffer] == 2 &&
           std::ranges::all_of(leading, fits) && std::ranges::all_of(following, fits) &&
           std::ranges::none_of(leading, is_read) && std::ranges::any_of(following, is_read);
  }

  Schedule& schedule_;
  SymbolValues hints_;
  BoundSymbols bound_;
  std::vector<int> uses_;  // Each buffer is this many operands.
};

}  // namespace

bool FormWavefronts(Schedule& schedule, SymbolValues hints) {
  WavefrontFormer former(schedule, hints);
  bool changed = false;
  for (size_t at = 0; at + 1 < schedule.stages.size(); ++at) {
    try {
      changed |= former.TryToStartAt(at);
    } catch (const std::overflow_error&) {  // Their lag is too long an expression, so they run in turn.
      continue;
    }
  }
  return changed;
}

}  // namespace suture
