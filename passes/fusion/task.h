// The unit of fusion: one loop nest that stores one array.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "ir/schedule/schedule.h"

namespace suture {

// A long reduction is cut along one axis, so that threads can share it. Each piece leaves a partial result.
struct Split {
  int axis;
  int64_t length;

  bool operator==(const Split&) const = default;
};

struct Task {
  Shape shape;                            // No extent is 0 or 1.
  Axes reduced;                           // If there are any, the instruction before the last is a reduction or scan.
  std::vector<Instruction> instructions;  // The last is the only store.
  std::optional<Split> split;
  SymInt split_stride;  // Between the partial results of two pieces.

  int rank() const { return static_cast<int>(shape.size()); }
  bool IsReduced(int axis) const { return std::ranges::count(reduced, axis) != 0; }
  void ApplyToLast(Op op);
  // Stores the value of the last instruction. `places` are the task's axes for those of `target`, or -1.
  void StoreLast(const Access& target, const Axes& places);
};

// Which buffers may share memory.
struct Aliasing {
  int input_count = 0;  // The first buffers.
  bool inputs_may_alias = false;

  bool IsInput(int buffer) const { return buffer < input_count; }
  // Buffers may overlap if they are in one region.
  int RegionOf(int buffer) const { return inputs_may_alias && IsInput(buffer) ? 0 : buffer; }
  bool MayOverlap(int a, int b) const { return RegionOf(a) == RegionOf(b); }
  // Whether two accesses cannot be in one loop, because one writes what another iteration of the other touches.
  bool Conflict(const Instruction& a, const Instruction& b) const {
    return Depend(a, b) && (a.memory != b.memory || a.index != b.index || a.op == Op::kGather || b.op == Op::kGather);
  }
  // Whether their order matters.
  bool Depend(const Instruction& a, const Instruction& b) const {
    return a.memory >= 0 && b.memory >= 0 && (a.op == Op::kStore || b.op == Op::kStore) &&
           MayOverlap(a.memory, b.memory);
  }
};

// The order of loops, slowest first, in which these instructions move through memory most nearly in sequence.
Axes PreferredOrder(const std::vector<Instruction>& instructions, int rank, SymbolValues hints);

// Rewrites every index for a space of `rank` axes, in which the old axis `k` is `axes[k]`, or is gone if that is -1.
void MoveAxes(std::vector<Instruction>& instructions, const Axes& axes, int rank);

}  // namespace suture
