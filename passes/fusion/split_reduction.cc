#include "passes/fusion/split_reduction.h"

#include <algorithm>
#include <utility>

#include "ir/schedule/sum_overflow.h"

namespace suture {
namespace {

constexpr int64_t kLeastElementsToSplit = 1 << 16;
constexpr int64_t kEnoughRows = 8;
constexpr int64_t kElementsPerChunk = 1 << 14;
constexpr int64_t kLeastStepsDownAColumn = 32;

std::optional<Split> ChooseSplit(const Task& task, const Axes& order, SymbolValues hints) {
  // One chunk of a product could overflow and another be zero, which would make a NaN.
  if (const Instruction& reduction = task.instructions.end()[-2];
      reduction.is_strict || (reduction.op == Op::kProd && IsInexact(reduction.dtype)))
    return std::nullopt;
  const int64_t elements = ElementCount(task.shape).Evaluate(hints);
  if (elements < kLeastElementsToSplit) return std::nullopt;
  const int64_t rows = ElementCount(WithoutAxes(task.shape, task.reduced)).Evaluate(hints);
  const bool down_columns = !task.IsReduced(order.back());
  if (!down_columns && rows >= kEnoughRows) return std::nullopt;

  const int axis = *std::ranges::find_if(order, [&](int candidate) { return task.IsReduced(candidate); });
  const int64_t steps = elements / rows;
  const int64_t chunk = down_columns ? std::max(kElementsPerChunk / rows, kLeastStepsDownAColumn) : kElementsPerChunk;
  if (steps < 4 * chunk) return std::nullopt;
  return Split{axis, std::max<int64_t>(chunk / (steps / task.shape[axis].Evaluate(hints)), 1)};
}

}  // namespace

std::optional<Task> SplitReduction(Task& task, std::vector<Buffer>& buffers, SymbolValues hints) {
  const Axes order = PreferredOrder(task.instructions, task.rank(), hints);
  const std::optional<Split> split = ChooseSplit(task, order, hints);
  // A task that only reduces partial results along their one axis gains nothing from chunks of one.
  if (!split || (split->length == 1 && task.reduced.size() == 1)) return std::nullopt;

  // The partial results have the shape [chunks, kept axes...].
  Task total{{CeilDiv(task.shape[split->axis], split->length)}, {0}};
  Axes in_total(task.rank(), -1);
  Axes in_task = {-1};
  for (int axis = 0; axis < task.rank(); ++axis) {
    if (task.IsReduced(axis)) continue;
    in_total[axis] = total.rank();
    in_task.push_back(axis);
    total.shape.push_back(task.shape[axis]);
  }
  Axes memory_order = {0};
  for (int axis : order) {
    if (!task.IsReduced(axis)) memory_order.push_back(in_total[axis]);
  }
  const Instruction store = task.instructions.back();
  const bool has_spares = MayOverflowMidway(task.instructions, store.args[0]);
  Access partials{static_cast<int>(buffers.size()), {DenseStrides(total.shape, memory_order), 0}};
  if (has_spares) partials.address.strides[0] = partials.address.strides[0] * 2;
  buffers.push_back({store.dtype, total.shape[0] * partials.address.strides[0]});

  task.instructions.pop_back();
  total.instructions = {{Op::kLoad, store.dtype, {}, partials.buffer, partials.address},
                        {task.instructions.back().op, store.dtype, {0}}};
  total.StoreLast({store.memory, store.index}, in_total);
  task.StoreLast(partials, in_task);
  task.instructions.back().has_spare = total.instructions[0].has_spare = has_spares;
  task.split = split;
  task.split_stride = partials.address.strides[0];
  return total;
}

}  // namespace suture
