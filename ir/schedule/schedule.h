// A graph after fusion: kernels and other steps, in order, on buffers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "ir/schedule/block.h"
#include "ir/schedule/loop_nest.h"

namespace suture {

// The inputs of the graph, then its outputs, then temporaries.
struct Buffer {
  DType dtype;
  SymInt element_count;
  Shape shape;  // These two of an output.
  Strides strides;
  bool outlives_block = false;  // Its contents may be needed in a later turn of a loop.
  // Once buffers are planned:
  int slot = -1;         // Where a temporary lives. Unused and late ones have none.
  bool is_late = false;  // Its size has a symbol that a step binds, so an `alloc` step gives it memory.
  bool is_swapped = false;
  // It only passes each slab to a trailing kernel, or each item along a strip, so memory for a few of them serves.
  bool is_handed_over = false;
};

// Consecutive steps that take a few items of a batch at a time through all of them. Items lie along the first axis of
// each step, and are independent.
struct Strip {
  struct Passed {
    int buffer;
    int64_t bytes_per_item;
  };
  SymInt items;
  std::vector<Passed> passed;  // The temporaries that no other step uses.
};

struct Access {
  int buffer;
  Affine address;
};

// What the node with the same `op` does, with its operands in memory. Besides:
//   store    A kernel. It is passed the address of each operand's first element.
//   matmul   The operands are the left and right matrices and the result.
//   attention  Its four operands and the result. Its shape is the batch, then m, n, d and e.
//   alloc    Makes sure that a late buffer has memory.
struct Step {
  Op op;
  std::vector<Access> operands;
  int number = 0;  // As in a node, or of the kernel.
  int exit = 0;
  int first_kept = 0;  // The exit keeps the operands from here on.
  // Of each operand of a step that may exit. A product has one: the batch, then rows, columns and depth.
  std::vector<Shape> shapes;
  int64_t turns = 0;  // Typical of a loop.
  // If set, this kernel trails the step before it: a slab may run once those within `lag` of it have run there. An
  // epilogue trails its product by 0.
  std::optional<SymInt> lag;
  std::optional<Block> block;  // Of a product's result, unless its routine may choose.
  int strip = -1;

  bool is_kernel() const { return op == Op::kStore; }
  bool is_native_work() const { return is_kernel() || IsProduct(op); }
};

struct Schedule {
  int input_count = 0;
  int output_count = 0;
  bool inputs_may_alias = false;
  std::vector<Buffer> buffers;
  std::vector<SymInt> slot_bytes;
  // For each slot, earlier ones that it must start above. It may share memory with those that this does not order.
  std::vector<std::vector<int>> slots_beneath;
  std::vector<LoopNest> kernels;  // All different.
  std::vector<Step> steps;
  std::vector<Strip> strips;

  std::vector<std::string> notes;  // Why values are stored rather than fused, for reports.
  absl::flat_hash_map<std::string, int> kernels_by_text;

  // Its number, which is that of an equal kernel if there is one.
  int AddKernel(LoopNest nest);
  bool HasControlFlow() const;
  bool IsTrailed(size_t at) const { return at + 1 < steps.size() && steps[at + 1].lag; }
  bool RunsWithPrevious(size_t at) const {
    return steps[at].lag || (at > 0 && steps[at].strip >= 0 && steps[at].strip == steps[at - 1].strip);
  }
  // Those that running `step` reads.
  void ForEachSymbol(const Step& step, absl::FunctionRef<void(int)> visit) const;
  bool IsTemporary(int buffer) const { return buffer >= input_count + output_count; }
  // A driver keeps such a temporary in variables of its own, between its calls to the runtime.
  bool IsSmall(int buffer) const;
  std::string ToString(SymbolNames names = {}) const;
};

}  // namespace suture
