#include "passes/schedule/epilogue.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "passes/schedule/reach.h"

namespace suture {
namespace {

constexpr int64_t kLeastElements = 4096;
constexpr int64_t kLeastColumns = 32;  // The kernel's loop along a row must pay for its start.
constexpr int kFurthestMove = 16;      // A product moves past fewer steps than this.

// Returns the same work with the product's columns as its one inner axis, or nullopt if they are not along its last
// axis.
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
  Attacher(Schedule& schedule, SymbolValues hints)
      : schedule_(schedule), hints_(hints), bound_(SymbolsBoundBy(schedule)) {}

  bool TryAttach(size_t at) {
    std::vector<Stage>& stages = schedule_.stages;
    auto* product = stages[at].As<step::Product>();
    const std::optional<size_t> user = product != nullptr ? FirstUser(at, *product) : std::nullopt;
    auto* call = user ? stages[*user].As<step::KernelCall>() : nullptr;
    std::optional<LoopNest> nest = call != nullptr ? EpilogueOf(*product, *call) : std::nullopt;
    if (!nest) return false;
    call->kernel = schedule_.AddKernel(*std::move(nest));
    stages[*user] = stage::ProductWithEpilogue{std::move(*product), std::move(*call)};
    stages.erase(stages.begin() + static_cast<ptrdiff_t>(at));
    return true;
  }

 private:
  // Returns the first stage that uses the product's result, or nullopt if the product cannot move down to it.
  std::optional<size_t> FirstUser(size_t at, const step::Product& product) const {
    int distance = 1;
    for (size_t next = at + 1; next < schedule_.stages.size() && distance < kFurthestMove; ++next) {
      const Stage& stage = schedule_.stages[next];
      if (!stage.is_native_work() || MayWrite(schedule_, stage, product.left.buffer) ||
          MayWrite(schedule_, stage, product.right.buffer))
        break;
      if (std::ranges::count(BuffersOf(stage), product.result.buffer) != 0) return next;
      distance += StepCount(stage);
    }
    return std::nullopt;
  }

  std::optional<LoopNest> EpilogueOf(const step::Product& product, const step::KernelCall& call) const {
    const Shape shape = product.result_shape();
    const Access& result = product.result;
    const auto is_late = [&](const Access& x) { return bound_.OccurIn(schedule_.buffers[x.buffer].element_count); };
    if (std::ranges::any_of(call.operands, is_late) || ElementCount(shape).Evaluate(hints_) < kLeastElements ||
        shape.back().Evaluate(hints_) < kLeastColumns ||
        Normalize(result.address, shape) != Normalize({RowMajorStrides(shape), result.address.offset}, shape))
      return std::nullopt;
    const LoopNest& given = schedule_.NestOf(call);
    if (given.rank() == 0 || given.outer_rank != given.rank() || ElementCount(given.extents) != ElementCount(shape))
      return std::nullopt;
    std::optional<LoopNest> nest = AlongRows(given, shape.back());
    if (!nest) return nest;
    const Affine in_order = Normalize({RowMajorStrides(nest->extents), 0}, nest->extents);
    // A block moves each operand along its rows, so all accesses to one must move alike.
    const auto suits = [&](const Instruction& access) {
      if (access.memory < 0) return access.op != Op::kIndex || access.index.strides.back() == 0;
      const Access& operand = call.operands[access.memory];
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
  for (size_t at = 0; at < schedule.stages.size(); ++at) {
    while (attacher.TryAttach(at)) changed = true;
  }
  return changed;
}

}  // namespace suture
