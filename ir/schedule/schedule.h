// A schedule is a graph after fusion: stages, in order, that work on buffers. `printer.h` shows the text form.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "ir/graph/control_flow.h"
#include "ir/schedule/loop_nest.h"
#include "ir/schedule/stage.h"

namespace suture {

struct Buffer {
  DType dtype;
  SymInt element_count;
  // Only an output has a shape and strides, with which the host allocates it.
  Shape shape;
  Strides strides;
  bool outlives_block = false;  // Its contents may be needed in a later turn of a loop.
  // Each part is read soon after it is written, so only a few parts are allocated, and reused in turn. The wavefront
  // or the batch tiles that use the buffer provide that memory.
  bool is_rolling_window = false;

  // PlanBuffers sets the rest.
  int slot = -1;            // A temporary lives in this slot of the run's scratch memory, unless it is unused or late.
  bool is_late = false;     // It gets its memory during the run, mostly from an `alloc` step.
  bool is_swapped = false;  // A `swap` of the graph changes its address during the run.

  bool is_growable() const { return element_count == kGrowableExtent; }
};

struct Schedule {
  // The buffers are the inputs of the graph, then its outputs, then temporaries.
  int input_count = 0;
  int output_count = 0;
  bool inputs_may_alias = false;
  std::vector<Buffer> buffers;
  std::vector<SymInt> slot_bytes;
  // Each slot must start above these earlier ones. It may share memory with slots that this does not order.
  std::vector<std::vector<int>> slots_beneath;
  std::vector<LoopNest> kernels;  // No two are equal.
  std::vector<Stage> stages;

  std::vector<std::string> notes;  // These tell reports why values are stored rather than fused.
  absl::flat_hash_map<std::string, int> kernels_by_text;

  // Returns the kernel's number, which is that of an equal kernel if there is one.
  int AddKernel(LoopNest nest);
  const LoopNest& NestOf(const step::KernelCall& call) const { return kernels[call.kernel]; }

  bool HasControlFlow() const;
  bool IsTemporary(int buffer) const { return buffer >= input_count + output_count; }
  bool MayOverlap(int a, int b) const { return a == b || (inputs_may_alias && a < input_count && b < input_count); }
  // A driver keeps a small temporary in variables of its own, between its calls to the runtime.
  bool IsSmall(int buffer) const;
};

int StepCount(const Stage& stage);
Loops LoopsOf(const Schedule& schedule);
BoundSymbols SymbolsBoundBy(const Schedule& schedule);

// A BufferList names a buffer once for each operand that it serves.
using BufferList = absl::InlinedVector<int, 8>;
BufferList BuffersOf(const Stage& stage);
// A library call counts as writing all its operands that are not inputs of the graph.
BufferList BuffersWrittenBy(const Schedule& schedule, const Stage& stage);

// Visits each symbol that running the stage reads, perhaps more than once.
void ForEachSymbol(const Schedule& schedule, const Stage& stage, absl::FunctionRef<void(int)> visit);

// ExtentsOf returns the batch followed by the other extents, in the order of their declaration.
Shape ExtentsOf(const step::Product& product);
Shape ExtentsOf(const step::Attention& attention);

}  // namespace suture
