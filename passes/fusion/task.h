// A *task* is the unit of fusion: one loop nest that stores one array.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "ir/schedule/schedule.h"

namespace suture {

// A split cuts one axis of a long reduction into chunks of `length`, for threads to share. Each chunk stores a partial
// result.
struct Split {
  int axis;
  int64_t length;

  bool operator==(const Split&) const = default;
};

struct Task {
  Shape shape;   // No extent is 0 or 1.
  Axes reduced;  // If any axis is reduced, the instruction before the last is a reduction or scan.
  std::vector<Instruction> instructions;  // The last instruction is the only store.
  std::optional<Split> split;
  SymInt split_stride;  // This is the distance between the partial results of two chunks.

  int rank() const { return static_cast<int>(shape.size()); }
  bool IsReduced(int axis) const { return std::ranges::count(reduced, axis) != 0; }
  void ApplyToLast(Op op);
  // Stores the value of the last instruction. `places[k]` is the task's axis for axis `k` of `target`, or -1 for none.
  void StoreLast(const Access& target, const Axes& places);
};

// This is the fuser's alias analysis: it says which buffers may share memory.
struct Aliasing {
  int input_count = 0;  // The inputs are the first buffers.
  bool inputs_may_alias = false;

  bool IsInput(int buffer) const { return buffer < input_count; }
  // Returns the buffer's alias class. Only buffers of the same class may overlap.
  int AliasClassOf(int buffer) const { return inputs_may_alias && IsInput(buffer) ? 0 : buffer; }
  bool MayOverlap(int a, int b) const { return AliasClassOf(a) == AliasClassOf(b); }
  // Returns whether two accesses cannot share a loop, because one may write what another iteration touches.
  bool Conflict(const Instruction& a, const Instruction& b) const {
    return Depend(a, b) && (a.memory != b.memory || a.index != b.index || a.op == Op::kGather || b.op == Op::kGather);
  }
  // Returns whether the two have a memory dependence, and so must stay in order.
  bool Depend(const Instruction& a, const Instruction& b) const {
    return a.memory >= 0 && b.memory >= 0 && (a.op == Op::kStore || b.op == Op::kStore) &&
           MayOverlap(a.memory, b.memory);
  }
};

// Returns the loop order, slowest axis first, in which these instructions access memory most nearly in sequence.
Axes PreferredOrder(const std::vector<Instruction>& instructions, int rank, SymbolValues hints);

// Rewrites every index for a loop nest of `rank` axes, in which old axis `k` becomes `axes[k]`, or is dropped if that
// is -1.
void MoveAxes(std::vector<Instruction>& instructions, const Axes& axes, int rank);

}  // namespace suture
