// A loop nest is the IR of one kernel: loops around straight-line code on single elements.
//
//   for each index of the outer axes:       in any order, on any thread
//     for each block:
//       once, or for each index of the inner axes: its instructions
//
// A value that is defined in a looping block is not visible after it, unless it is the result of a reduction.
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
  // The op is elementwise, a reduction, a scan, `constant`, `index`, `load`, `store` or `gather`.
  Op op;
  DType dtype;
  absl::InlinedVector<int, 3> args;
  int memory = -1;  // An access addresses this operand or row of the kernel. In a Task, it is a buffer's number.
  Affine index;     // A `gather` adds its one operand to this address.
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
  // Inner axis `axis` is cut into chunks, which outer axis 0 counts. The last chunk stops at `total`.
  struct Chunks {
    int axis;
    SymInt total;
  };

  Shape extents;  // The outer axes come before the inner ones, and each group runs from the slowest to the fastest.
  int outer_rank = 0;
  int vector_axis = -1;  // This is the last outer axis or the last inner one, or -1 if there are no axes.
  int64_t tile = 1;      // If the vector axis is an outer one, a unit of work covers this many of its indices.
  // These are the tile sizes of the other outer axes. The list is empty if they are all 1.
  absl::InlinedVector<int64_t, 4> spans;
  std::optional<Chunks> chunks;
  bool is_epilogue = false;  // The caller passes the length of the one inner axis, which overrides its extent.
  std::vector<Instruction> instructions;
  std::vector<InstructionBlock> blocks;

  // The first memories are the operands, which the caller passes in. The rest are *rows*: scratch arrays with one
  // element for each inner index, which carry values from one block to a later one.
  int operand_count = 0;
  int row_count = 0;

  int rank() const { return static_cast<int>(extents.size()); }
  int64_t SpanOf(int axis) const { return axis == vector_axis ? tile : spans.empty() ? 1 : spans[axis]; }
  void SetSpan(int axis, int64_t span);
  // A *unit* of work is one tile of the outer axes, and each thread takes a range of units. Returns the number of units
  // along each outer axis.
  Shape UnitShape() const;
  // A *slab* is all the units that share an index on the first axis. Returns how far `access` moves from one slab to
  // the next.
  SymInt SlabStride(const Instruction& access) const { return access.index.strides[0] * SpanOf(0); }
  // Returns the stride along the last axis of the first access to `operand`.
  SymInt ColumnStride(int operand) const;
  // A row is sized for the widest element of the kernel.
  SymInt BytesPerRow() const;
  // Estimates the number of vector instructions for each element.
  int Cost() const;
  DType WidestType() const;
  int WidestElement() const { return ByteSize(WidestType()); }

  // Two kernels with the same text have the same machine code.
  std::string ToString(SymbolNames names = {}) const;
};

}  // namespace suture
