#include "passes/fusion/pack.h"

#include <algorithm>
#include <utility>

namespace suture {
namespace {

constexpr int64_t kLeastReuse = 8;
constexpr int64_t kLeastElements = 1 << 12;
constexpr int64_t kShortestVectorAxis = 8;

// Returns the axes of the packed copy that `load` should read, slowest first, or none if packing does not pay.
Axes AxesToPack(const Task& task, const Instruction& load, const Axes& order, SymbolValues hints) {
  const int fast = order.back();
  const int slow = order[order.size() - 2];
  const Strides& strides = load.index.strides;
  if (strides[fast] == 0) return {};
  const bool is_short = task.shape[fast].Evaluate(hints) < kShortestVectorAxis;
  if (is_short) {
    // Once the operand is repeated along the next axis, it no longer keeps the two loops from collapsing into one.
    const auto runs_on = [&](const Instruction& access) {
      if (access.memory < 0 && access.op != Op::kIndex) return true;
      const Strides& own = access.index.strides;
      return own[slow] == own[fast] * task.shape[fast] || (access.op == Op::kLoad && own[slow] == 0);
    };
    if (strides[slow] != 0 || task.IsReduced(fast) || task.IsReduced(slow) ||
        !std::ranges::all_of(task.instructions, runs_on))
      return {};
  } else if (strides[fast] == 1 || strides[fast] == -1) {
    return {};
  }
  Axes axes;
  int64_t reuse = 1;
  for (int axis : order) {
    const bool is_copied = strides[axis] != 0 || (is_short && axis == slow);
    if (is_copied) axes.push_back(axis);
    if (!is_copied) reuse *= task.shape[axis].Evaluate(hints);
  }
  return reuse >= kLeastReuse ? axes : Axes();
}

}  // namespace

std::vector<Task> Packer::Pack(Task& task) {
  if (task.rank() < 2 || ElementCount(task.shape).Evaluate(hints_) < kLeastElements) return {};
  const Axes order = PreferredOrder(task.instructions, task.rank(), hints_);
  std::vector<Task> tasks;
  for (Instruction& load : task.instructions) {
    const Axes axes = load.op == Op::kLoad ? AxesToPack(task, load, order, hints_) : Axes();
    if (axes.empty()) continue;
    Task copy{.instructions = {load}};
    Axes places(task.rank(), -1);
    for (int axis : axes) {
      places[axis] = copy.rank();
      copy.shape.push_back(task.shape[axis]);
    }
    MoveAxes(copy.instructions, places, copy.rank());
    const Affine dense{RowMajorStrides(copy.shape), 0};
    auto known = std::ranges::find_if(
        copies_, [&](const Copy& made) { return made.shape == copy.shape && made.source == copy.instructions[0]; });
    if (known == copies_.end()) {
      known = copies_.insert(known, {copy.shape, copy.instructions[0], static_cast<int>(buffers_.size())});
      buffers_.push_back({load.dtype, ElementCount(copy.shape)});
      copy.StoreLast({known->buffer, dense}, AllAxes(copy.rank()));
      tasks.push_back(std::move(copy));
    }
    load.memory = known->buffer;
    load.index = Compose(dense, MapAxes(axes, task.rank()), task.rank());
  }
  return tasks;
}

}  // namespace suture
