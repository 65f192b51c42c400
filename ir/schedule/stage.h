// Defines the steps of a schedule, and the stages in which they run.
//
// A step is one item of work with its operands in memory. A stage is a single step, or several steps whose work is
// interleaved so that the data between them stays in cache. Stages run one after another, and each has the same effect
// as its steps would have in order.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "ir/schedule/block.h"
#include "ir/support/overloaded.h"
#include "ir/symbolic/layout.h"

namespace suture {

// An access is a strided array in a buffer. The address counts elements.
struct Access {
  int buffer;
  Affine address;
};

// The host sees whole arrays, so it needs their shapes too.
struct HostArray {
  Access access;
  Shape shape;
};

// A step that cannot go on hands these arrays to the host. Exit 0 repeats the work from its start, and keeps none.
struct HostExit {
  int number = 0;
  std::vector<HostArray> kept;
};

namespace step {

// The kernel has its own strides, so it is passed only the address of each operand's first element.
struct KernelCall {
  int kernel;
  std::vector<Access> operands;
};

struct Product {
  Shape batch;
  SymInt rows, columns, depth;
  Access left, right, result;
  std::optional<Block> block;  // The result is computed in blocks of this size. Without it, the routine chooses.

  Shape left_shape() const { return BatchOf(rows, depth); }
  Shape right_shape() const { return BatchOf(depth, columns); }
  Shape result_shape() const { return BatchOf(rows, columns); }
  Shape BatchOf(const SymInt& height, const SymInt& width) const {
    Shape shape = batch;
    shape.insert(shape.end(), {height, width});
    return shape;
  }
};

struct Attention {
  Shape batch;
  SymInt query_count, key_count, key_depth, value_depth;
  Access queries, keys, values, bias, result;
  bool is_causal = false;
};

// The operands are the arguments and then the results. The exit is taken if the library raises.
struct LibraryCall {
  // A subroutine takes the last operands.
  struct SubroutineCounts {
    int arguments, results;
  };
  int callee;
  std::vector<HostArray> operands;
  HostExit exit;
  std::optional<SubroutineCounts> subroutine;
};

// The exit is taken if the condition is false.
struct Check {
  Access condition;
  HostExit exit;
};

// The exit is taken if the host wants the run to stop. With exit 0 the poll lies inside a single operation, and only
// lets the run be abandoned.
struct Poll {
  HostExit exit;
};

// The symbol gets the value of an integer in memory.
struct Bind {
  int symbol;
  Access value;
};

// The two buffers trade their memory.
struct Swap {
  int first, second;
};

// This makes sure that a late buffer has memory for its present size.
struct Alloc {
  int buffer;
};

// This makes sure that a growable buffer has memory for so many elements, and keeps its contents.
struct Reserve {
  int buffer;
  Access count;
};

struct Label {
  int number;
  // Only the header of a loop has this typical number of turns, and only such a label can be jumped back to.
  std::optional<int64_t> turns;
};

struct Jump {
  int label;
  std::optional<Access> unless;  // A true value here lets the run go on with the next stage instead.
};

}  // namespace step

struct Stage;

namespace stage {

// The product calls the kernel on each block of its result as soon as that is finished.
struct ProductWithEpilogue {
  step::Product product;
  step::KernelCall epilogue;
};

// The second kernel runs a slab as soon as the first has run all slabs within `lag` of it.
struct Wavefront {
  step::KernelCall first, second;
  SymInt lag;
};

// A thread takes a few items of a batch through all the stages, which are kernels and products. The items lie along the
// first axis of each step, and are independent.
struct BatchTiles {
  // No other stage uses this temporary, so each thread has memory for just its present items.
  struct Window {
    int buffer;
    int64_t bytes_per_item;
  };
  SymInt items;
  std::vector<Window> windows;
  std::vector<Stage> stages;
};

}  // namespace stage

struct Stage : std::variant<step::KernelCall, step::Product, step::Attention, step::LibraryCall, step::Check,
                            step::Poll, step::Bind, step::Swap, step::Alloc, step::Reserve, step::Label, step::Jump,
                            stage::ProductWithEpilogue, stage::Wavefront, stage::BatchTiles> {
  using variant::variant;

  // `As` returns null for another kind.
  template <typename Kind>
  const Kind* As() const {
    return std::get_if<Kind>(this);
  }
  template <typename Kind>
  Kind* As() {
    return std::get_if<Kind>(this);
  }
  template <typename... Kinds>
  bool Is() const {
    return (std::holds_alternative<Kinds>(*this) || ...);
  }

  bool is_control() const { return Is<step::Label, step::Jump>(); }
  // Native work reads and writes only its operands, and has no side exit of its own.
  bool is_native_work() const {
    return Is<step::KernelCall, step::Product, step::Attention, stage::ProductWithEpilogue, stage::Wavefront,
              stage::BatchTiles>();
  }
};

// Calls `visit` with each step of the stage in order, as its own type.
template <typename Visitor>
void ForEachStep(const Stage& whole, const Visitor& visit) {
  std::visit(Overloaded{[&](const stage::ProductWithEpilogue& both) { visit(both.product), visit(both.epilogue); },
                        [&](const stage::Wavefront& both) { visit(both.first), visit(both.second); },
                        [&](const stage::BatchTiles& tiles) {
                          for (const Stage& inner : tiles.stages) ForEachStep(inner, visit);
                        },
                        [&](const auto& single) { visit(single); }},
             whole);
}

}  // namespace suture
