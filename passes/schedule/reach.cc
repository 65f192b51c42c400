#include "passes/schedule/reach.h"

#include <algorithm>
#include <functional>

#include "ir/symbolic/address_range.h"

namespace suture {
namespace {

Reach ReachOver(Shape extents, const SymInt& thickness, Op op, const Access& access) {
  const Affine& address = access.address;
  extents[0] = thickness;
  const auto [lowest, highest] = RangeOfAddress(address, extents, std::identity());
  const SymInt slab_stride = address.strides[0] * thickness;
  SymInt last = 0;
  for (int axis = 0; axis < std::ssize(extents); ++axis) last = last + address.strides[axis] * (extents[axis] - 1);
  return {.buffer = access.buffer,
          .writes = op == Op::kStore,
          .is_gather = op == Op::kGather,
          .slab_stride = slab_stride,
          .lowest = lowest,
          .highest = highest,
          .fills_slab = address.offset == 0 && last + 1 == slab_stride};
}

bool WritesAnyOf(const Schedule& schedule, const Stage& stage, const BufferList& buffers) {
  return std::ranges::any_of(BuffersWrittenBy(schedule, stage), [&](int written) {
    return std::ranges::any_of(buffers, [&](int buffer) { return schedule.MayOverlap(written, buffer); });
  });
}

}  // namespace

bool MayWrite(const Schedule& schedule, const Stage& stage, int buffer) {
  return WritesAnyOf(schedule, stage, {buffer});
}

bool Conflict(const Schedule& schedule, const Stage& a, const Stage& b) {
  return WritesAnyOf(schedule, a, BuffersOf(b)) || WritesAnyOf(schedule, b, BuffersOf(a));
}

std::vector<Reach> ReachesOf(const Schedule& schedule, const step::KernelCall& call, const SymInt& thickness) {
  const LoopNest& nest = schedule.NestOf(call);
  std::vector<Reach> reaches;
  for (const Instruction& access : nest.instructions) {
    if (access.memory < 0 || access.memory >= nest.operand_count) continue;
    const auto& [buffer, start] = call.operands[access.memory];
    reaches.push_back(ReachOver(nest.extents, thickness, access.op,
                                {buffer, {access.index.strides, start.offset + access.index.offset}}));
  }
  return reaches;
}

std::vector<Reach> ReachesOf(const step::Product& product, const SymInt& thickness) {
  return {ReachOver(product.left_shape(), thickness, Op::kLoad, product.left),
          ReachOver(product.right_shape(), thickness, Op::kLoad, product.right),
          ReachOver(product.result_shape(), thickness, Op::kStore, product.result)};
}

}  // namespace suture
