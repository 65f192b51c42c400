#include "passes/fusion/task.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace suture {

void Task::ApplyToLast(Op op) {
  instructions.push_back({op, instructions.back().dtype, {static_cast<int>(instructions.size()) - 1}});
}

void Task::StoreLast(const Access& target, const Axes& places) {
  const int value = static_cast<int>(instructions.size()) - 1;
  const Affine address = Compose(target.address, MapAxes(places, rank()), rank());
  instructions.push_back({Op::kStore, instructions.back().dtype, {value}, target.buffer, address});
}

Axes PreferredOrder(const std::vector<Instruction>& instructions, int rank, SymbolValues hints) {
  // The vote is positive if `a` should be the slower axis. An access that is invariant in either axis abstains.
  const auto vote = [&](int a, int b) {
    int total = 0;
    for (const Instruction& instruction : instructions) {
      if (instruction.memory < 0) continue;
      const int64_t first = std::abs(instruction.index.strides[a].Evaluate(hints));
      const int64_t second = std::abs(instruction.index.strides[b].Evaluate(hints));
      if (first == 0 || second == 0 || first == second) continue;
      const int weight = instruction.op == Op::kStore ? 3 : 2;  // A scatter costs more than a gather.
      total += first > second ? weight : -weight;
    }
    return total;
  };
  Axes order;
  for (int axis = 0; axis < rank; ++axis) {
    auto place = order.end();
    for (auto before = order.end(); before != order.begin() && vote(axis, *(before - 1)) >= 0; --before) {
      if (vote(axis, *(before - 1)) > 0) place = before - 1;
    }
    order.insert(place, axis);
  }
  return order;
}

void MoveAxes(std::vector<Instruction>& instructions, const Axes& axes, int rank) {
  for (Instruction& instruction : instructions) {
    if (instruction.memory < 0 && instruction.op != Op::kIndex) continue;
    Strides strides(rank);
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      if (axes[axis] >= 0) strides[axes[axis]] = instruction.index.strides[axis];
    }
    instruction.index.strides = std::move(strides);
  }
}

}  // namespace suture
