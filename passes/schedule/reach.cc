#include "passes/schedule/reach.h"

#include <algorithm>

namespace suture {
namespace {

Reach Over(Shape extents, const SymInt& thickness, int buffer, Op op, const Affine& address) {
  extents[0] = thickness;
  Reach reach{buffer,         op == Op::kStore, op == Op::kGather, address.strides[0] * thickness,
              address.offset, address.offset};
  SymInt last = 0;
  for (int axis = 0; axis < std::ssize(extents); ++axis) {
    const SymInt span = address.strides[axis] * (extents[axis] - 1);
    reach.lowest = reach.lowest + Min(span, 0);
    reach.highest = reach.highest + Max(span, 0);
    last = last + span;
  }
  reach.fills_slab = address.offset == 0 && last + 1 == reach.slab_stride;
  return reach;
}

std::vector<Reach> OfProduct(const Step& step, const SymInt& thickness) {
  const Shape& all = step.shapes[0];
  const auto of = [&](int operand, Op op, const SymInt& rows, const SymInt& columns) {
    Shape extents(all.begin(), all.end() - 3);
    extents.insert(extents.end(), {rows, columns});
    return Over(extents, thickness, step.operands[operand].buffer, op, step.operands[operand].address);
  };
  const SymInt& rows = all.end()[-3];
  const SymInt& columns = all.end()[-2];
  return {of(0, Op::kLoad, rows, all.back()), of(1, Op::kLoad, all.back(), columns), of(2, Op::kStore, rows, columns)};
}

}  // namespace

bool MayWrite(const Schedule& schedule, const Step& step, int buffer) {
  const auto shares = [&](const Access& written) {
    return written.buffer == buffer ||
           (schedule.inputs_may_alias && std::max(buffer, written.buffer) < schedule.input_count);
  };
  if (!step.is_kernel()) return shares(step.operands.back());
  const LoopNest& nest = schedule.kernels[step.number];
  return std::ranges::any_of(nest.instructions, [&](const Instruction& store) {
    return store.op == Op::kStore && store.memory < nest.operand_count && shares(step.operands[store.memory]);
  });
}

std::vector<Reach> ReachesOf(const Schedule& schedule, const Step& step, const SymInt& thickness) {
  if (!step.is_kernel()) return OfProduct(step, thickness);
  const LoopNest& nest = schedule.kernels[step.number];
  std::vector<Reach> reaches;
  for (const Instruction& access : nest.instructions) {
    if (access.memory < 0 || access.memory >= nest.operand_count) continue;
    const Access& operand = step.operands[access.memory];
    reaches.push_back(Over(nest.extents, thickness, operand.buffer, access.op,
                           {access.index.strides, operand.address.offset + access.index.offset}));
  }
  return reaches;
}

}  // namespace suture
