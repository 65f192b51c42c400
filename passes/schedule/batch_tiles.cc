#include "passes/schedule/batch_tiles.h"

#include <algorithm>
#include <map>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "ir/graph/flow.h"
#include "passes/schedule/reach.h"

namespace suture {
namespace {

constexpr int64_t kLeastBytes = 1 << 20;  // Less stays in the cache anyway.
constexpr int kMostSteps = 48;
constexpr int64_t kMostSharedBytes = 1 << 20;  // Of factors that each turn reads again.
constexpr int64_t kLeastRowsPerItem = 192;     // Pays for packing such a factor again.

struct Span {
  int first;
  int last;
};

struct Uses {
  Span span;
  int count;
};

// All that the steps of a strip do to one buffer, for the first item.
struct Window {
  std::optional<int64_t> stride;  // Nothing if accesses move differently, or cannot be bounded.
  int64_t lowest = 0;
  int64_t highest = 0;
  bool is_written = false;

  bool keeps_items_apart() const { return stride && highest - lowest < *stride; }
};
using Windows = std::map<int, Window>;

void Include(const Reach& reach, Windows& windows) {
  const auto [entry, is_new] = windows.try_emplace(reach.buffer);
  Window& window = entry->second;
  window.is_written |= reach.writes;
  if (reach.is_gather || !reach.slab_stride.is_constant() || !reach.lowest.is_constant() ||
      !reach.highest.is_constant() || (!is_new && window.stride != reach.slab_stride.constant()))
    return window.stride.reset();
  window.stride = reach.slab_stride.constant();
  window.lowest = is_new ? reach.lowest.constant() : std::min(window.lowest, reach.lowest.constant());
  window.highest = is_new ? reach.highest.constant() : std::max(window.highest, reach.highest.constant());
}

class Joiner {
 public:
  Joiner(Schedule& schedule, SymbolValues hints) : schedule_(schedule), steps_(schedule.steps), hints_(hints) {
    FindUses();
  }

  bool Run() {
    std::vector<std::pair<int64_t, int>> large;
    for (int buffer = 0; buffer < std::ssize(uses_); ++buffer) {
      const Buffer& each = schedule_.buffers[buffer];
      const int64_t count = each.element_count.TryEvaluate(hints_).value_or(0);
      if (schedule_.IsTemporary(buffer) && uses_[buffer].count > 0 && count >= kLeastBytes / ByteSize(each.dtype))
        large.emplace_back(-count, buffer);
    }
    std::ranges::sort(large);
    for (const auto& [size, buffer] : large) {
      try {
        TryToEnclose(buffer);
      } catch (const std::overflow_error&) {  // An address is too long an expression.
        continue;
      }
    }
    return !schedule_.strips.empty();
  }

 private:
  void FindUses() {
    uses_.assign(schedule_.buffers.size(), {});
    for (int at = 0; at < std::ssize(steps_); ++at) {
      for (const Access& operand : steps_[at].operands) {
        Uses& uses = uses_[operand.buffer];
        uses = {{uses.count == 0 ? at : uses.span.first, at}, uses.count + 1};
      }
    }
  }

  // Steps that already run together stay so.
  Span Widened(Span span) const {
    while (schedule_.RunsWithPrevious(span.first)) --span.first;
    while (span.last + 1 < std::ssize(steps_) && schedule_.RunsWithPrevious(span.last + 1)) ++span.last;
    return span;
  }

  // How many indices of the step's first axis belong to one item. Nothing if it cannot be cut so.
  std::optional<SymInt> Thickness(const Step& step, const SymInt& items) const {
    if (step.op == Op::kMatmul) {
      const Shape& extents = step.shapes[0];
      if (extents.size() < 4 || extents[0] != items || step.block) return std::nullopt;
      const int64_t rows = ElementCount({extents.begin() + 1, extents.end() - 2}).Evaluate(hints_);
      if (step.operands[1].address.strides[0] == 0 && rows < kLeastRowsPerItem) return std::nullopt;
      return 1;
    }
    if (!step.is_kernel()) return std::nullopt;
    const LoopNest& nest = schedule_.kernels[step.number];
    if (nest.outer_rank == 0 || nest.chunks) return std::nullopt;
    const int64_t thickness = nest.extents[0].Evaluate(hints_) / items.Evaluate(hints_);
    if (thickness == 0 || items * thickness != nest.extents[0] || thickness % nest.SpanOf(0) != 0) return std::nullopt;
    return thickness;
  }

  // One product may have any weights, since it reads them for each item anyway.
  bool SharesTooMuch(absl::Span<const Step> steps) const {
    int64_t total = 0;
    int64_t largest = 0;
    for (const Step& step : steps) {
      for (int factor = 0; step.op == Op::kMatmul && factor < 2; ++factor) {
        const Access& operand = step.operands[factor];
        if (operand.address.strides[0] != 0) continue;
        const Buffer& buffer = schedule_.buffers[operand.buffer];
        const int64_t bytes = buffer.element_count.Evaluate(hints_) * ByteSize(buffer.dtype);
        total += bytes;
        largest = std::max(largest, bytes);
      }
    }
    return total > std::max(largest, kMostSharedBytes);
  }

  // Nothing unless the items are independent.
  std::optional<Windows> WindowsOf(absl::Span<const Step> steps, const SymInt& items) const {
    Windows windows;
    for (const Step& step : steps) {
      const std::optional<SymInt> thickness = Thickness(step, items);
      if (!thickness) return std::nullopt;
      for (const Reach& reach : ReachesOf(schedule_, step, *thickness)) Include(reach, windows);
    }
    for (const auto& [buffer, window] : windows) {
      const bool may_alias = schedule_.inputs_may_alias && buffer < schedule_.input_count;
      if (window.is_written && (may_alias || !window.keeps_items_apart())) return std::nullopt;
    }
    return windows;
  }

  bool MustFollow(const Step& later, const Step& earlier) const {
    const auto disturbs = [&](const Step& writer, const Step& other) {
      return std::ranges::any_of(other.operands,
                                 [&](const Access& x) { return MayWrite(schedule_, writer, x.buffer); });
    };
    return !later.is_native_work() || !earlier.is_native_work() || disturbs(later, earlier) || disturbs(earlier, later);
  }

  // The steps of `span` that can go before all uses of `buffer`, and the others.
  std::pair<std::vector<Step>, std::vector<Step>> Partition(Span span, int buffer) const {
    std::vector<Step> before;
    std::vector<Step> inside;
    const auto stays = [&](const Step& step) {
      return std::ranges::count(step.operands, buffer, &Access::buffer) != 0 ||
             std::ranges::any_of(inside, [&](const Step& earlier) { return MustFollow(step, earlier); });
    };
    for (int at = span.first; at <= span.last;) {
      const auto begin = steps_.begin() + at;
      at = Widened({at, at}).last + 1;
      std::vector<Step>& side = std::any_of(begin, steps_.begin() + at, stays) ? inside : before;
      side.insert(side.end(), begin, steps_.begin() + at);
    }
    return {std::move(before), std::move(inside)};
  }

  void TryToEnclose(int buffer) {
    const Span span = Widened(uses_[buffer].span);
    if (schedule_.buffers[buffer].is_handed_over || span.last - span.first >= kMostSteps) return;
    auto [before, steps] = Partition(span, buffer);
    const auto product = std::ranges::find(steps, Op::kMatmul, &Step::op);
    if (product == steps.end() || product->shapes[0][0].Evaluate(hints_) < 2) return;
    Strip strip{product->shapes[0][0]};
    const std::optional<Windows> windows = WindowsOf(steps, strip.items);
    if (!windows || SharesTooMuch(steps)) return;
    for (const auto& [each, window] : *windows) {
      int64_t uses = 0;
      for (const Step& step : steps) uses += std::ranges::count(step.operands, each, &Access::buffer);
      if (schedule_.IsTemporary(each) && uses == uses_[each].count && window.is_written && window.lowest >= 0 &&
          window.highest < window.stride)
        strip.passed.push_back({each, *window.stride * ByteSize(schedule_.buffers[each].dtype)});
    }
    if (std::ranges::count(strip.passed, buffer, &Strip::Passed::buffer) == 0) return;
    for (const Strip::Passed& passed : strip.passed) schedule_.buffers[passed.buffer].is_handed_over = true;
    for (Step& step : steps) step.strip = static_cast<int>(schedule_.strips.size());
    schedule_.strips.push_back(std::move(strip));
    std::ranges::move(steps, std::ranges::move(before, steps_.begin() + span.first).out);
    if (!before.empty()) FindUses();
  }

  Schedule& schedule_;
  std::vector<Step>& steps_;
  SymbolValues hints_;
  std::vector<Uses> uses_;  // Of each buffer.
};

}  // namespace

bool FormBatchTiles(Schedule& schedule, SymbolValues hints) {
  return !schedule.HasControlFlow() && BoundSymbols(schedule.steps).empty() && Joiner(schedule, hints).Run();
}

}  // namespace suture
