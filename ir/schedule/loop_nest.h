// One kernel: loops around straight-line code on single elements.
//
//   for each index of the outer axes:       in any order, on any thread
//     for each block:
//       once, or for each index of the inner axes: its instructions
//
// A value made in a looping block is not visible after it, except the result of a reduction.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ir/graph/float_errors.h"
#include "ir/graph/op.h"
#include "ir/symbolic/layout.h"

namespace suture {

struct Instruction {
  Op op;  // Elementwise, a reduction, a scan, `constant`, `index`, `load`, `store` or `gather`.
  DType dtype;
  absl::InlinedVector<int, 3> args;
  int memory = -1;  // What an access addresses: an operand of the kernel, or in a Task a buffer.
  Affine index;     // A `gather` adds its one operand to this.
  Scalar constant;
  Watch watch;
  bool is_strict = false;
  bool has_spare = false;  // This marks an access to the partial results of a split sum: see `sum_overflow.h`.

  bool operator==(const Instruction&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const Instruction& i) {
    return H::combine(std::move(state), i.op, i.dtype, i.args, i.memory, i.index, i.constant.as_int());
  }
};

struct LoopNest {
  struct InstructionBlock {
    bool loops;
    int begin;
    int end;
  };
  // Cuts inner axis `axis` into pieces, which outer axis 0 counts. The last piece stops at `total`.
  struct Chunks {
    int axis;
    SymInt total;
  };

  Shape extents;  // The outer axes, then the inner ones; each from the slowest to the fastest.
  int outer_rank = 0;
  int vector_axis = -1;  // The last outer or the last inner axis; -1 without axes.
  int64_t tile = 1;      // How much of an outer vector axis makes one unit of work.
  // Likewise of the other outer axes. Empty if that is one index of each.
  absl::InlinedVector<int64_t, 4> spans;
  std::optional<Chunks> chunks;
  bool is_epilogue = false;  // Its one inner axis is as long as its caller says, and not as its extent.
  std::vector<Instruction> instructions;
  std::vector<InstructionBlock> blocks;

  // Operands are passed in. The memories after them are rows: each holds one element per inner index, and carries
  // values from one block to a later one.
  int operand_count = 0;
  int row_count = 0;

  int rank() const { return static_cast<int>(extents.size()); }
  int64_t SpanOf(int axis) const { return axis == vector_axis ? tile : spans.empty() ? 1 : spans[axis]; }
  void SetSpan(int axis, int64_t span);
  // Threads share a kernel by ranges of units: the outer indices, in tiles along the vector axis.
  Shape UnitShape() const;
  // A slab is the units with one index on the first axis. This is how far an access moves from one slab to the next.
  SymInt SlabStride(const Instruction& access) const { return access.index.strides[0] * SpanOf(0); }
  // How far the first access to an operand moves along the last axis.
  SymInt ColumnStride(int operand) const;
  // Rows have room for the widest element.
  SymInt BytesPerRow() const;
  // Vector instructions per element, and the size of the widest one.
  int Cost() const;
  DType WidestType() const;
  int WidestElement() const { return ByteSize(WidestType()); }

  // Equal text means equal machine code.
  std::string ToString(SymbolNames names = {}) const;
};

}  // namespace suture
