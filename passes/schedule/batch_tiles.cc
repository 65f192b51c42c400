#include "passes/schedule/batch_tiles.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "passes/schedule/reach.h"

namespace suture {
namespace {

constexpr int64_t kLeastBytes = 1 << 20;  // A smaller temporary stays in the cache anyway.
constexpr int kMostSteps = 48;
constexpr int64_t kMostSharedBytes = 1 << 20;  // Each tile reads the factors that all items share again.
constexpr int64_t kLeastRowsPerItem = 192;     // This many rows pay for packing such a factor again.

// A buffer is `count` operands of the stages from `first` to `last`.
struct Uses {
  int first;
  int last;
  int count;
};

// This is all that the tiled steps touch of one buffer for the first item.
struct ItemReach {
  std::optional<int64_t> stride;  // It is empty if accesses move differently, or cannot be bounded.
  int64_t lowest = 0;
  int64_t highest = 0;
  bool is_written = false;

  bool keeps_items_apart() const { return stride && highest - lowest < *stride; }
};
using ItemReaches = std::map<int, ItemReach>;

void Include(const Reach& reach, ItemReaches& reaches) {
  const auto [entry, is_new] = reaches.try_emplace(reach.buffer);
  ItemReach& all = entry->second;
  all.is_written |= reach.writes;
  if (reach.is_gather || !reach.slab_stride.is_constant() || !reach.lowest.is_constant() ||
      !reach.highest.is_constant() || (!is_new && all.stride != reach.slab_stride.constant()))
    return all.stride.reset();
  all.stride = reach.slab_stride.constant();
  all.lowest = is_new ? reach.lowest.constant() : std::min(all.lowest, reach.lowest.constant());
  all.highest = is_new ? reach.highest.constant() : std::max(all.highest, reach.highest.constant());
}

std::vector<const step::Product*> ProductsIn(const std::vector<Stage>& stages) {
  std::vector<const step::Product*> products;
  for (const Stage& stage : stages)
    ForEachStep(stage,
                Overloaded{[&](const step::Product& product) { products.push_back(&product); }, [](const auto&) {}});
  return products;
}

class BatchTiler {
 public:
  BatchTiler(Schedule& schedule, SymbolValues hints) : schedule_(schedule), hints_(hints) { FindUses(); }

  bool Run() {
    std::vector<std::pair<int64_t, int>> large;
    for (int buffer = 0; buffer < std::ssize(uses_); ++buffer) {
      const Buffer& each = schedule_.buffers[buffer];
      const int64_t count = each.element_count.TryEvaluate(hints_).value_or(0);
      if (schedule_.IsTemporary(buffer) && uses_[buffer].count > 0 && count >= kLeastBytes / ByteSize(each.dtype))
        large.emplace_back(-count, buffer);
    }
    std::ranges::sort(large);
    bool changed = false;
    for (const auto& [size, buffer] : large) {
      try {
        changed |= TryToEnclose(buffer);
      } catch (const std::overflow_error&) {  // An address is too long an expression.
        continue;
      }
    }
    return changed;
  }

 private:
  void FindUses() {
    uses_.assign(schedule_.buffers.size(), {});
    for (int at = 0; at < std::ssize(schedule_.stages); ++at) {
      for (int buffer : BuffersOf(schedule_.stages[at])) {
        Uses& uses = uses_[buffer];
        uses = {uses.count == 0 ? at : uses.first, at, uses.count + 1};
      }
    }
  }

  // These return what the step touches for the first item, or nullopt if it cannot be cut into that many items.
  std::optional<std::vector<Reach>> ReachesOfItem(const step::Product& product, const SymInt& items) const {
    if (product.batch.empty() || product.batch[0] != items || product.block) return std::nullopt;
    const SymInt rows = ElementCount({product.batch.begin() + 1, product.batch.end()}) * product.rows;
    if (product.right.address.strides[0] == 0 && rows.Evaluate(hints_) < kLeastRowsPerItem) return std::nullopt;
    return ReachesOf(product, 1);
  }
  std::optional<std::vector<Reach>> ReachesOfItem(const step::KernelCall& call, const SymInt& items) const {
    const LoopNest& nest = schedule_.NestOf(call);
    if (nest.outer_rank == 0 || nest.chunks) return std::nullopt;
    const int64_t thickness = nest.extents[0].Evaluate(hints_) / items.Evaluate(hints_);
    if (thickness == 0 || items * thickness != nest.extents[0] || thickness % nest.SpanOf(0) != 0) return std::nullopt;
    return ReachesOf(schedule_, call, thickness);
  }
  template <typename OtherStep>
  std::optional<std::vector<Reach>> ReachesOfItem(const OtherStep& /*step*/, const SymInt& /*items*/) const {
    return std::nullopt;
  }

  // One product may have any weights, since it reads them for each item anyway.
  bool SharesTooMuch(const std::vector<const step::Product*>& products) const {
    int64_t total = 0;
    int64_t largest = 0;
    for (const step::Product* product : products) {
      for (const Access* factor : {&product->left, &product->right}) {
        if (factor->address.strides[0] != 0) continue;
        const Buffer& buffer = schedule_.buffers[factor->buffer];
        const int64_t bytes = buffer.element_count.Evaluate(hints_) * ByteSize(buffer.dtype);
        total += bytes;
        largest = std::max(largest, bytes);
      }
    }
    return total > std::max(largest, kMostSharedBytes);
  }

  // Returns nullopt unless the items are independent.
  std::optional<ItemReaches> ItemReachesOf(const stage::BatchTiles& tiles) const {
    ItemReaches all;
    bool can_be_cut = true;
    for (const Stage& stage : tiles.stages) {
      ForEachStep(stage, [&](const auto& step) {
        const auto reaches = can_be_cut ? ReachesOfItem(step, tiles.items) : std::nullopt;
        can_be_cut = reaches.has_value();
        for (const Reach& reach : reaches.value_or(std::vector<Reach>())) Include(reach, all);
      });
    }
    if (!can_be_cut) return std::nullopt;
    for (const auto& [buffer, reach] : all) {
      const bool may_alias = schedule_.inputs_may_alias && buffer < schedule_.input_count;
      if (reach.is_written && (may_alias || !reach.keeps_items_apart())) return std::nullopt;
    }
    return all;
  }

  // Returns the stages that can go before all uses of `buffer`, and the others. Earlier tiles among those dissolve.
  std::pair<std::vector<Stage>, std::vector<Stage>> Partition(absl::Span<const Stage> stages, int buffer) const {
    std::vector<Stage> before;
    std::vector<Stage> inside;
    for (const Stage& stage : stages) {
      const auto must_follow = [&](const Stage& earlier) {
        return !stage.is_native_work() || !earlier.is_native_work() || Conflict(schedule_, earlier, stage);
      };
      if (std::ranges::count(BuffersOf(stage), buffer) == 0 && std::ranges::none_of(inside, must_follow)) {
        before.push_back(stage);
      } else if (const auto* tiles = stage.As<stage::BatchTiles>()) {
        inside.insert(inside.end(), tiles->stages.begin(), tiles->stages.end());
      } else {
        inside.push_back(stage);
      }
    }
    return {std::move(before), std::move(inside)};
  }

  // Returns the tiles of these stages with their windows, or nullopt if that would be wrong or slow.
  std::optional<stage::BatchTiles> Tile(std::vector<Stage> stages) const {
    stage::BatchTiles tiles{.stages = std::move(stages)};
    const std::vector<const step::Product*> products = ProductsIn(tiles.stages);
    if (products.empty() || products[0]->batch.empty() || products[0]->batch[0].Evaluate(hints_) < 2)
      return std::nullopt;
    tiles.items = products[0]->batch[0];
    const std::optional<ItemReaches> reaches = ItemReachesOf(tiles);
    if (!reaches || SharesTooMuch(products)) return std::nullopt;
    for (const auto& [buffer, reach] : *reaches) {
      int64_t uses = 0;
      for (const Stage& stage : tiles.stages) uses += std::ranges::count(BuffersOf(stage), buffer);
      if (schedule_.IsTemporary(buffer) && uses == uses_[buffer].count && reach.is_written && reach.lowest >= 0 &&
          reach.highest < reach.stride)
        tiles.windows.push_back({buffer, *reach.stride * ByteSize(schedule_.buffers[buffer].dtype)});
    }
    return tiles;
  }

  bool TryToEnclose(int buffer) {
    std::vector<Stage>& stages = schedule_.stages;
    const auto begin = stages.begin() + uses_[buffer].first;
    const auto end = stages.begin() + uses_[buffer].last + 1;
    if (schedule_.buffers[buffer].is_rolling_window ||
        std::transform_reduce(begin, end, 0, std::plus(), StepCount) > kMostSteps)
      return false;
    auto [before, inside] = Partition(absl::MakeConstSpan(&*begin, end - begin), buffer);
    std::optional<stage::BatchTiles> tiles = Tile(std::move(inside));
    if (!tiles || std::ranges::count(tiles->windows, buffer, &stage::BatchTiles::Window::buffer) == 0) return false;
    for (const auto& window : tiles->windows) schedule_.buffers[window.buffer].is_rolling_window = true;
    before.emplace_back(*std::move(tiles));
    stages.erase(std::ranges::move(before, begin).out, end);
    FindUses();
    return true;
  }

  Schedule& schedule_;
  SymbolValues hints_;
  std::vector<Uses> uses_;  // There is an entry for each buffer.
};

}  // namespace

bool FormBatchTiles(Schedule& schedule, SymbolValues hints) {
  return !schedule.HasControlFlow() && SymbolsBoundBy(schedule).empty() && BatchTiler(schedule, hints).Run();
}

}  // namespace suture
