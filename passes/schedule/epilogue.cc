#include "passes/schedule/epilogue.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/graph/flow.h"
#include "passes/schedule/reach.h"

namespace suture {
namespace {

constexpr int64_t kLeastElements = 4096;
constexpr int64_t kLeastColumns = 32;  // The kernel's loop along a row must pay for its start.
constexpr size_t kFurthestMove = 16;

// The same work with the product's columns as its one inner axis. Nothing if they are not along its last axis.
std::optional<LoopNest> AlongRows(LoopNest nest, const SymInt& columns) {
  if (nest.rank() == 1 || nest.extents.back() != columns) {
    if (Mod(nest.extents.back(), columns) != 0) return std::nullopt;
    nest.extents.back() = FloorDiv(nest.extents.back(), columns);
    nest.extents.push_back(columns);
    for (Instruction& instruction : nest.instructions) {
      Strides& strides = instruction.index.strides;
      if (!strides.empty()) strides.insert(strides.end() - 1, strides.back() * columns);
    }
  }
  nest.outer_rank = nest.vector_axis = nest.rank() - 1;
  nest.blocks = {{true, 0, static_cast<int>(nest.instructions.size())}};
  nest.spans.clear();
  nest.is_epilogue = true;
  return nest;
}

class Attacher {
 public:
  Attacher(Schedule& schedule, SymbolValues hints) : schedule_(schedule), hints_(hints), bound_(schedule.steps) {}

  // The product moves down to its first user.
  bool TryAttach(size_t at) {
    std::vector<Step>& steps = schedule_.steps;
    if (steps[at].op != Op::kMatmul || schedule_.IsTrailed(at)) return false;
    for (size_t next = at + 1; next < std::min(steps.size(), at + kFurthestMove); ++next) {
      if (!steps[next].is_native_work() || Overwrites(steps[next], steps[at])) return false;
      if (std::ranges::count(steps[next].operands, steps[at].operands[2].buffer, &Access::buffer) == 0) continue;
      std::optional<LoopNest> nest = EpilogueOf(steps[at], steps[next]);
      if (!nest) return false;
      steps[next].number = schedule_.AddKernel(*std::move(nest));
      steps[next].lag = 0;
      std::rotate(&steps[at], &steps[at + 1], &steps[next]);
      return true;
    }
    return false;
  }

 private:
  bool Overwrites(const Step& step, const Step& product) const {
    return MayWrite(schedule_, step, product.operands[0].buffer) ||
           MayWrite(schedule_, step, product.operands[1].buffer);
  }

  std::optional<LoopNest> EpilogueOf(const Step& product, const Step& step) const {
    const Shape shape(product.shapes[0].begin(), product.shapes[0].end() - 1);
    const Access& result = product.operands[2];
    const auto is_late = [&](const Access& x) { return bound_.OccurIn(schedule_.buffers[x.buffer].element_count); };
    if (!step.is_kernel() || step.lag || std::ranges::any_of(step.operands, is_late) ||
        ElementCount(shape).Evaluate(hints_) < kLeastElements || shape.back().Evaluate(hints_) < kLeastColumns ||
        Normalize(result.address, shape) != Normalize({RowMajorStrides(shape), result.address.offset}, shape))
      return std::nullopt;
    const LoopNest& given = schedule_.kernels[step.number];
    if (given.rank() == 0 || given.outer_rank != given.rank() || ElementCount(given.extents) != ElementCount(shape))
      return std::nullopt;
    std::optional<LoopNest> nest = AlongRows(given, shape.back());
    if (!nest) return nest;
    const Affine in_order = Normalize({RowMajorStrides(nest->extents), 0}, nest->extents);
    // A block moves each operand along its rows, so all accesses to one must move alike.
    const auto suits = [&](const Instruction& access) {
      if (access.memory < 0) return access.op != Op::kIndex || access.index.strides.back() == 0;
      const Access& operand = step.operands[access.memory];
      if (access.index.strides.back() != nest->ColumnStride(access.memory)) return false;
      return operand.buffer != result.buffer ||
             (operand.address.offset == result.address.offset && Normalize(access.index, nest->extents) == in_order);
    };
    return std::ranges::all_of(nest->instructions, suits) ? nest : std::nullopt;
  }

  Schedule& schedule_;
  SymbolValues hints_;
  BoundSymbols bound_;
};

}  // namespace

bool AttachEpilogues(Schedule& schedule, SymbolValues hints) {
  Attacher attacher(schedule, hints);
  bool changed = false;
  // Going forwards, a product never lands between another and its epilogue.
  for (size_t at = 0; at < schedule.steps.size(); ++at) {
    while (attacher.TryAttach(at)) changed = true;
  }
  return changed;
}

}  // namespace suture
